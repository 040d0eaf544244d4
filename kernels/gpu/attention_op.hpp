#pragma once

#include "gpu/arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Launches the kernels of attention. The host knows only how many rows and sequences a step has,
/// so each kernel's blocks find their own work, and leave alone the sequences of the other kind.
class AttentionOp {
 public:
  AttentionOp() = default;

  /// Takes its scratch memory from `arena`.
  AttentionOp(const StepLimits& limits, int compute_units, Arena& arena);

  void run(Queue& queue, const Batch& batch, Rows<const float> qkv, const KvCache& cache,
           Softmax softmax, Rows<Bf16> output) const;

 private:
  [[nodiscard]] int splits_for(int sequences) const;

  int wanted_splits_ = 1;  ///< This many over all sequences give every compute unit enough warps.
  SplitWeight* split_weights_ = nullptr;
  float* split_values_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
