#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/scheduler.hpp"

namespace infersweep::scheduler {

enum class Finish { none, stop, length, error };

/// A piece of a prompt's cache, in the layout of the undivided model. The pages come in order, and
/// then any recurrent state.
struct CachePart {
  int pages = 0;  ///< It is 0 for a part that holds the state.
  std::vector<std::byte> bytes;
};

/// Each token of a prompt but the first has a score.
using PromptScores = std::vector<kernels::SampleResult>;

struct TokenEvent {
  kernels::SampleResult sample{};  ///< It has no meaning when `finish` is error.
  Finish finish = Finish::none;    ///< Anything else makes this the last event.
  std::string error;
  CachedTokens reused;  ///< Only the first token has these.

  // Only a generation that hands over has these.
  std::shared_ptr<const CachePart> cache;  ///< An event with this has nothing else.
  /// This runs from its arrival to its token, without the time to read the cache out.
  double prefill_seconds = 0;

  /// The first token has these, if its generation asked for them.
  std::shared_ptr<const PromptScores> prompt_scores;
};

struct TokenBias {
  std::int32_t token;
  float bias;
};

struct Generation {
  std::vector<std::int32_t> prompt;
  int max_tokens = 1;  ///< Even 0 gives one event, whose token is then no part of the output.
  std::vector<std::int32_t> stop_tokens;

  /// Its `uniform` is drawn for each token from `seed` and the token's index, so a seeded request
  /// does not depend on its batch either.
  kernels::SampleRequest sampling;
  std::uint64_t seed = 0;

  std::vector<TokenBias> biases;
  model::OutputPenalties penalties;
  int min_tokens = 0;  ///< None of the first this many tokens is a stop token.

  /// If set, the prompt's tokens get scores with this many alternatives each.
  std::optional<int> score_alternatives;

  /// It is for another worker, and its one token comes after its cache.
  bool hands_over = false;
  int known_pages = 0;  ///< That worker has this many of the first pages, so they are not sent.

  /// This time is in monotonic seconds. The engine's thread sets it, since it looks at arrivals
  /// only between steps.
  double arrival = 0;

  /// This is the address of the worker that is to run its prompt, or "".
  std::string prefiller;

  /// This is called on a thread of the generator's, so it must be quick, and must not call back
  /// into the generator.
  std::function<void(const TokenEvent&)> on_event;
};

struct Statistics {
  std::int64_t running = 0;
  std::int64_t waiting = 0;
  std::int64_t pages = 0;
  std::int64_t used_pages = 0;
  std::int64_t cache_tokens = 0;  ///< The pages hold this many.
  std::uint64_t host_bytes = 0;   ///< The prefix cache's host tier has this size.
  std::uint64_t used_host_bytes = 0;
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;

  // A prompt counts in these three once, when its first token is made.
  std::uint64_t prompt_tokens = 0;
  std::uint64_t cached_device_tokens = 0;
  std::uint64_t cached_host_tokens = 0;

  std::uint64_t generated_tokens = 0;
  std::uint64_t finished = 0;
  std::uint64_t aborted = 0;
  std::uint64_t verifications = 0;
  std::uint64_t accepted_drafts = 0;
  std::uint64_t expert_lookups = 0;
  std::uint64_t expert_hits = 0;
  std::uint64_t handovers = 0;
  std::uint64_t handover_bytes = 0;
  double handover_seconds = 0;

  void count_prompt(std::size_t tokens, const CachedTokens& cached) {
    prompt_tokens += tokens;
    cached_device_tokens += cached.device;
    cached_host_tokens += cached.host;
  }

  [[nodiscard]] std::uint64_t reused_tokens() const {
    return cached_device_tokens + cached_host_tokens;
  }
};

/// Throws an Error that says why a model cannot serve this generation.
void check_generation(const Generation& generation, const executor::Limits& limits);

/// Whatever turns generations into tokens: an engine, or a way to others. Any thread may call it.
class Generator {
 public:
  virtual ~Generator() = default;

  /// The generation must pass check_generation. Returns an id for abort(). No event comes from
  /// within this call or that.
  virtual std::uint64_t submit(Generation generation) = 0;

  /// Events that are under way may still arrive. An id that has already ended is ignored.
  virtual void abort(std::uint64_t id) = 0;

  [[nodiscard]] virtual Statistics statistics() const = 0;

  /// Returns "" while the generator works. Afterwards it returns the cause, and every generation
  /// ends with that error.
  [[nodiscard]] virtual std::string failure() const = 0;
};

}  // namespace infersweep::scheduler
