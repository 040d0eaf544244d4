#pragma once

#include <optional>
#include <unordered_map>

#include "scheduler/forced_acceptance.hpp"
#include "scheduler/handover.hpp"
#include "scheduler/steering_table.hpp"

namespace infersweep::scheduler {

/// Has `generation` run by the worker at `address`. Its events must come back through
/// Engine::take_prefill under `id`. Returns a way to call it off.
using Prefill = std::function<std::function<void()>(std::uint64_t id, const std::string& address,
                                                    Generation generation)>;

/// Drives generations through the schedulers and the model, one step at a time, on one thread.
class Engine {
 public:
  /// `prefill` is needed for generations that name a prefiller.
  explicit Engine(executor::Executor& executor, Prefill prefill = {},
                  const ForcedAcceptance& forced = {});

  /// The generation must pass check_generation, and `id` must be new.
  void add(std::uint64_t id, Generation generation);

  /// Ends a generation with no further event. An id that has already ended is ignored.
  void abort(std::uint64_t id);

  /// Ends every generation with this error.
  void fail_all(const std::string& error);

  void take_prefill(std::uint64_t id, const TokenEvent& event);

  [[nodiscard]] bool idle() const { return active_.empty(); }

  /// `on_scheduled` is called before the model runs, when the statistics show who is in the step.
  /// Returns false if nothing could run.
  bool step(const std::function<void()>& on_scheduled = {});

  [[nodiscard]] Statistics statistics() const;

 private:
  struct Active {
    Generation generation;
    Sequence sequence;
    int group = 0;
    std::optional<Handover> handover;
    std::function<void()> cancel_prefill;

    /// The set of the sequence's tokens. It is empty unless there is a repetition penalty.
    std::vector<kernels::TokenSetWord> seen_tokens;
    SteeringTable steering;

    /// It grows as the prompt runs, and leaves with the first token.
    PromptScores prompt_scores;

    // These are used for an item with draft tokens.
    std::vector<std::int32_t> step_tokens;
    std::vector<float> later_uniforms;
    std::optional<AcceptanceSchedule> acceptance;

    [[nodiscard]] std::size_t generated() const {
      return sequence.tokens.size() - generation.prompt.size();
    }
  };

  int choose_group(const Sequence& sequence);
  void request_prefill(Active& active);
  void finish_prefill(Active& active, const TokenEvent& event);
  static model::StepItem item_for(Active& active, const Slice& slice);
  void commit(Active& active, const Slice& slice, std::span<const kernels::SampleResult> samples,
              std::span<const std::int32_t> drafts);

  /// Returns whether the generation goes on.
  bool deliver(Active& active, const kernels::SampleResult& sample);
  void fail_one(const Active& active, const std::string& error);
  bool remove(std::uint64_t id);

  executor::Executor& executor_;
  Prefill prefill_;
  ForcedAcceptance forced_;
  std::deque<Scheduler> schedulers_;                  ///< Each group has one.
  std::unordered_map<std::uint64_t, Active> active_;  ///< Nodes stay put, as the schedulers need.
  std::vector<std::uint64_t> last_turns_;             ///< Each says when its group was last chosen.
  std::uint64_t turns_ = 0;
  std::vector<Slice> slices_;
  std::vector<model::StepItem> items_;
  Statistics totals_;
};

}  // namespace infersweep::scheduler
