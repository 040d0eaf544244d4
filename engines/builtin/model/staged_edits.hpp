#pragma once

#include <vector>

#include "model/step_buffers.hpp"
#include "model/step_item.hpp"

namespace infersweep::model {

/// The logit edits of a step's samples. Their number has no useful bound, so they stay out of the
/// forward pass, which may be captured. The edited rows are sampled again after it.
class StagedEdits {
 public:
  void clear();

  /// Adds the edits of the sample numbered `first_sample`, and of one more sample after each of
  /// `drafts`. Calls must come in the order of the samples.
  void add(int first_sample, const Steering& steering, std::span<const std::int32_t> drafts);

  /// Replaces the results of the samples that have edits. The logits must still be in the buffers.
  void sample_again(const StepBuffers& buffers, kernels::Device& device) const;

 private:
  std::vector<kernels::LogitEdit> edits_;

  /// Sample s has the edits from starts_[s] up to starts_[s + 1]. The list ends with the last
  /// steered sample.
  std::vector<std::size_t> starts_;
  std::vector<SteeredToken> with_drafts_;
};

}  // namespace infersweep::model
