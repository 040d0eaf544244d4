#pragma once

#include "gpu/layer_arguments.hpp"
#include "gpu/linear_op.hpp"

namespace infersweep::kernels::gpu {

/// Runs latent attention of a prompt by first making each head's keys and values. A long context
/// is taken a few heads at a time, so that the scratch is little more than one head's of it.
class ExpansionOp {
 public:
  enum class Path { absorbed, tiles, library };

  struct Plan : Candidate {
    Path attention = Path::absorbed;
  };

  ExpansionOp() = default;

  /// Takes its scratch memory from `arena`.
  ExpansionOp(const StepLimits& limits, Arena& arena);

  /// The plan that is `absorbed` expands nothing, and is left to the caller.
  [[nodiscard]] std::vector<Plan> plans(const Queue& queue, const LatentLayout& layout) const;

  /// The sequence's tokens must be in the cache.
  void run(Queue& queue, const LinearOp& linear, Plan plan, const Batch& batch,
           const SequenceSpan& sequence, const LatentMix& mix, Heads<Bf16> output) const;

 private:
  [[nodiscard]] DenseAttention for_library(Heads<const Bf16> queries, float scale,
                                           Heads<Bf16> output) const;

  int token_heads_ = 0;  ///< The scratch has room for this many heads of single tokens.
  Heads<Bf16> queries_;
  Rows<Bf16> tokens_;
  Bf16* weight_ = nullptr;
  Bf16* expanded_ = nullptr;
  Piece* pages_ = nullptr;
  AttentionLengths* lengths_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
