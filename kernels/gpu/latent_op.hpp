#pragma once

#include "gpu/layer_arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Launches the kernels of latent attention and its indexer.
class LatentOp {
 public:
  LatentOp() = default;

  /// Takes its scratch memory from `arena`.
  LatentOp(const StepLimits& limits, int compute_units, Arena& arena);

  void select(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
              Rows<const float> head_weights, const TokenCache& keys,
              Rows<std::int32_t> selected) const;

  void select_blocks(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                     const TokenCache& keys, const BlockChoice& choice,
                     Rows<std::int32_t> selected) const;
  void attend_compressed(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                         const CompressedContext& context, float scale, Heads<Bf16> output) const;

  /// The views start at `first_row` of the batch, and may end before it does.
  void attend(Queue& queue, const Batch& batch, int first_row, Heads<const Bf16> queries,
              const TokenCache& cache, Rows<const std::int32_t> selected, float scale,
              Heads<Bf16> output) const;

  /// Returns whether a step has so few rows that mix_few_rows takes it.
  [[nodiscard]] bool has_few_rows(const Batch& batch, const LatentMix& mix) const;

  /// Does all of Device::latent_mix in three launches.
  void mix_few_rows(Queue& queue, const Batch& batch, const LatentMix& mix,
                    Heads<Bf16> output) const;

 private:
  [[nodiscard]] Splits splits_for(int rows) const;

  /// Returns the most tokens that a sequence of the batch may have.
  [[nodiscard]] int longest_of(const Batch& batch) const;
  [[nodiscard]] int scoring_splits(int rows, int runs) const;

  // `kind` is "latent" or "compressed".
  static void launch_attention(Queue& queue, const char* kind, const LatentArguments& arguments);
  static void attend_and_merge(Queue& queue, const char* kind, const LatentArguments& arguments);

  int compute_units_ = 1;
  Rows<float> scores_;
  Splits splits_{};  ///< Its count is over all rows.
};

}  // namespace infersweep::kernels::gpu
