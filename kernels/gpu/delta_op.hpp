#pragma once

#include "gpu/layer_arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Launches the kernels of the gated delta rule.
class DeltaOp {
 public:
  DeltaOp() = default;

  /// Takes its scratch memory from `arena`.
  DeltaOp(const StepLimits& limits, Arena& arena);

  static DeltaSlot slot_of(const DeltaLayout& layout);

  void run(Queue& queue, const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
           const DeltaState& state, Rows<Bf16> output) const;

 private:
  static void run_chunks(Queue& queue, const DeltaChunkArguments& arguments, int chunks);

  float* mixed_ = nullptr;
  DeltaGates* gates_ = nullptr;
  float* log_decays_ = nullptr;
  DeltaChunk* chunks_ = nullptr;
  float* decays_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
