#include "executor/draft_model.hpp"

#include "core/error.hpp"
#include "core/numbers.hpp"

namespace infersweep::executor {

DraftPlan::DraftPlan(model::Config config, const model::Config& target,
                     const model::Options& options, const kernels::Device& device)
    : config_(std::move(config)) {
  if (config_.vocabulary != target.vocabulary) {
    fail("the draft model has a vocabulary of {}, and the model one of {}", config_.vocabulary,
         target.vocabulary);
  }
  if (config_.delta.value_heads > 0) {
    fail("a draft model cannot have recurrent state, as this {} has", config_.model_type);
  }
  const int groups = options.topology.groups();
  const int sequences = divide_up(options.max_sequences, groups);
  // A step also gives it each token that has just been sampled.
  const int step_tokens =
      std::max(options.max_step_tokens / groups, options.draft_tokens + 1) + sequences;
  capacity_ = plan_capacity(
      config_,
      {.precision = config_.quantization.is_declared() ? std::nullopt : options.precision,
       .max_length = 1,
       .max_sequences = sequences,
       .max_step_tokens = step_tokens,
       .cache_format = options.cache_format,
       .narrows_inputs = options.narrows_inputs,
       .keeps_old_tokens = true},
      device, device.available_bytes());
  const auto workspace_bytes = [&](const model::Capacity& capacity) {
    return device.workspace_bytes(model::step_limits(config_, capacity));
  };
  capacity_.scratch_bytes -= workspace_bytes(capacity_);
  capacity_.is_draft = true;

  // A GPU's workspace grows with the length, which the target has yet to settle.
  model::Capacity longest = capacity_;
  longest.max_length = (options.max_length > 0 ? options.max_length : target.trained_context) +
                       2 * options.draft_tokens;
  capacity_.scratch_bytes += workspace_bytes(longest);
  companion_ = {capacity_.weight_bytes + capacity_.scratch_bytes,
                capacity_.kv_cache_bytes / capacity_.pages};
}

model::Capacity DraftPlan::capacity_beside(const model::Capacity& target) const {
  model::Capacity capacity = capacity_;
  capacity.max_length = target.reach();
  capacity.pages = target.pages;
  capacity.kv_cache_bytes = target.pages * companion_.page_bytes;
  return capacity;
}

}  // namespace infersweep::executor
