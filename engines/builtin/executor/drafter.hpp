#pragma once

#include "executor/executor.hpp"
#include "model/model.hpp"

namespace infersweep::executor {

/// Drafts the tokens after a step greedily, with the model's own head or with a draft model. Either
/// first catches up with the step, also for items that do not sample, so its cache follows the
/// model's page for page.
class Drafter {
 public:
  Drafter(model::Model& model, model::Model* draft) : model_(model), draft_(draft) {}

  /// Fills in `output.drafts`, straight after the step that made the rest of it.
  void draft(std::span<const model::StepItem> items, StepOutput& output);

 private:
  /// Appends an item's tokens to `tokens_`, and returns how the drafter runs them.
  model::StepItem catch_up(const model::StepItem& item,
                           std::span<const kernels::SampleResult> taken);

  model::Model& model_;
  model::Model* draft_;  ///< It is undivided on every rank, so it sees only this rank's group.
  std::vector<model::StepItem> items_;
  std::vector<std::int32_t> tokens_;  ///< `items_` point into these tokens.
};

}  // namespace infersweep::executor
