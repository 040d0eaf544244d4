#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "model/model.hpp"
#include "scheduler/scheduler.hpp"

namespace infersweep::scheduler {

enum class Finish { none, stop, length, error };

struct TokenEvent {
  kernels::SampleResult sample{};  ///< Meaningless when `finish` is error.
  Finish finish = Finish::none;    ///< Anything else makes this the last event.
  std::string error;
};

struct Generation {
  std::vector<std::int32_t> prompt;
  int max_tokens = 1;
  std::vector<std::int32_t> stop_tokens;

  /// Its `uniform` is drawn for each token from `seed` and the token's index, so a seeded request
  /// does not depend on its batch either.
  kernels::SampleRequest sampling;
  std::uint64_t seed = 0;

  /// Called on the engine's thread, so it must be quick, and must not call back into an Engine.
  std::function<void(const TokenEvent&)> on_event;
};

struct Statistics {
  int running = 0;
  int waiting = 0;
  int used_pages = 0;
  std::uint64_t steps = 0;
  std::uint64_t preemptions = 0;
  std::uint64_t prompt_tokens = 0;
  std::uint64_t generated_tokens = 0;
  std::uint64_t finished = 0;
  std::uint64_t aborted = 0;
};

/// Throws an Error that says why a model cannot serve this generation.
void check_generation(const Generation& generation, const model::Model& model);

/// Drives generations through the scheduler and the model, one step at a time, on one thread.
class Engine {
 public:
  explicit Engine(model::Model& model);

  /// The generation must pass check_generation, and `id` must be new.
  void add(std::uint64_t id, Generation generation);

  /// Ends a generation with no further event. An id that has already ended is ignored.
  void abort(std::uint64_t id);

  /// Ends every generation with this error.
  void fail_all(const std::string& error);

  [[nodiscard]] bool idle() const { return active_.empty(); }
  /// `on_scheduled` is called before the model runs, when the statistics show who is in the step.
  void step(const std::function<void()>& on_scheduled = {});

  [[nodiscard]] Statistics statistics() const;

 private:
  struct Active {
    Generation generation;
    Sequence sequence;

    [[nodiscard]] std::size_t generated() const {
      return sequence.tokens.size() - generation.prompt.size();
    }
  };

  void deliver(Active& active, const kernels::SampleResult& sample);
  bool remove(std::uint64_t id);

  model::Model& model_;
  Scheduler scheduler_;
  std::unordered_map<std::uint64_t, Active> active_;  ///< Nodes stay put, as the scheduler needs.
  std::vector<model::StepItem> items_;
  Statistics totals_;
};

}  // namespace infersweep::scheduler
