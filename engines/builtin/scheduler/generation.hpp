#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "executor/executor.hpp"

namespace infersweep::scheduler {

enum class Finish { none, stop, length, error };

/// A piece of a prompt's cache, in the layout of the undivided model. The pages come in order, and
/// then any recurrent state.
struct CachePart {
  int pages = 0;  ///< It is 0 for a part that holds the state.
  std::vector<std::byte> bytes;
};

struct TokenEvent {
  kernels::SampleResult sample{};  ///< It has no meaning when `finish` is error.
  Finish finish = Finish::none;    ///< Anything else makes this the last event.
  std::string error;
  /// On the first token, this counts the prompt's tokens that were in the prefix cache.
  int reused_tokens = 0;

  // Only a generation that hands over has these.
  std::shared_ptr<const CachePart> cache;  ///< An event with this has nothing else.
  /// This runs from its arrival to its token, without the time to read the cache out.
  double prefill_seconds = 0;
};

struct Generation {
  std::vector<std::int32_t> prompt;
  int max_tokens = 1;
  std::vector<std::int32_t> stop_tokens;

  /// Its `uniform` is drawn for each token from `seed` and the token's index, so a seeded request
  /// does not depend on its batch either.
  kernels::SampleRequest sampling;
  std::uint64_t seed = 0;

  /// It is for another worker, and its one token comes after its cache.
  bool hands_over = false;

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
  int running = 0;
  int waiting = 0;
  int used_pages = 0;
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;
  std::uint64_t prompt_tokens = 0;
  std::uint64_t reused_tokens = 0;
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
