#pragma once

#include "gpu/attention_arguments.hpp"
#include "gpu/queue.hpp"
#include "gpu/widened_pages.hpp"

namespace infersweep::kernels::gpu {

/// Returns the lengths for a library's attention of this sequence.
AttentionLengths lengths_of(const DenseAttention& attention, const SequenceSpan& sequence);

void launch_rotation(Queue& queue, Heads<const float> input, Rows<const float> angles,
                     const Rotation& rotation, Heads<Bf16> output);

/// Launches the kernels of attention. Each kernel's blocks find their own work, and leave alone the
/// sequences of the other kinds.
class AttentionOp {
 public:
  AttentionOp() = default;

  /// Takes its scratch memory from `arena`.
  AttentionOp(const Queue& queue, const StepLimits& limits, Tiles tiles, Arena& arena);

  [[nodiscard]] std::vector<Candidate> plans(const AttentionProblem& problem) const;

  void run(Queue& queue, const Batch& batch, Rows<const float> qkv, const KvCache& cache,
           Softmax softmax, Rows<Bf16> output) const;

 private:
  /// Returns false if the library has no kernel for the shape.
  bool run_prompts_on_library(Queue& queue, const AttentionArguments& arguments) const;
  void prefill(Queue& queue, const AttentionArguments& arguments) const;
  void split_keys(Queue& queue, AttentionArguments arguments) const;
  void attend_blocks(Queue& queue, AttentionArguments arguments) const;

  Tiles tiles_ = Tiles::portable;
  int verified_rows_ = 1;
  int wanted_splits_ = 1;  ///< This many over all sequences give every compute unit enough warps.
  SplitWeight* split_weights_ = nullptr;
  float* split_values_ = nullptr;
  WidenedPages widened_;

  /// It has the library's copies of one prompt. Its most_keys is 0 if there is no library.
  DenseAttention dense_{};
};

}  // namespace infersweep::kernels::gpu
