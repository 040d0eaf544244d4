#include "gpu/latent_op.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// A step whose rows would need more is scored in chunks.
constexpr int most_scores = 32 * 1024 * 1024;

constexpr int scoring_warps_per_unit = 16;

/// A block of attention has a compute unit to itself, and two rounds even out unequal lengths.
constexpr int attention_blocks_per_unit = 2;

/// Past this, merging costs more than splitting gains.
constexpr int most_latent_splits = 64;

}  // namespace

LatentOp::LatentOp(const StepLimits& limits, int compute_units, Arena& arena)
    : compute_units_(compute_units) {
  const auto [heads, longest] = limits.latent;
  if (longest > 0) {
    scores_ = arena.take_rows<float>(std::clamp(most_scores / longest, 1, limits.rows), longest);
  }
  if (heads > 0) {
    const int count =
        compute_units * attention_blocks_per_unit / divide_up(heads, latent_block_heads);
    splits_ = {count, max_latent_size, arena.take_rows<SplitWeight>(count, heads).data,
               arena.take_rows<float>(count * heads, max_latent_size).data};
  }
}

void LatentOp::select(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                      Rows<const float> head_weights, const TokenCache& keys,
                      Rows<std::int32_t> selected) const {
  if (scores_.width <= selected.width) {
    return;  // No row can see more than it may choose.
  }
  for (int first = 0; first < batch.rows; first += scores_.count) {
    const int rows = std::min(scores_.count, batch.rows - first);
    const int splits = std::min(divide_up(compute_units_ * scoring_warps_per_unit, rows),
                                divide_up(scores_.width, page_tokens));
    const SelectArguments arguments{
        batch, first, splits, queries, head_weights, keys, scores_.first(rows), selected};
    queue.launch(
        "score_tokens",
        {divide_up(rows * splits, decode_block_warps), queue.threads_in(decode_block_warps)},
        arguments);
    queue.launch("select_tokens", {rows, plain_block_threads, sizeof(SelectShared)}, arguments);
  }
}

void LatentOp::attend(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                      const TokenCache& cache, Rows<const std::int32_t> selected, float scale,
                      Heads<Bf16> output) const {
  LatentArguments arguments{batch,  queries, cache, selected, scale * cache.scale * log2_e,
                            output, splits_};
  const int splits = arguments.splits.count =
      std::clamp(splits_.count / batch.rows, 1, most_latent_splits);
  const int blocks = batch.rows * splits * divide_up(queries.count, latent_block_heads);
  queue.launch(kernel_for("attend_latent", cache.format),
               {blocks, queue.threads_in(tile_block_warps), sizeof(LatentShared)}, arguments);
  if (splits > 1) {
    queue.launch("merge_latent_splits",
                 {batch.rows * queries.count, plain_block_threads, sizeof(MergeShared)}, arguments);
  }
}

}  // namespace infersweep::kernels::gpu
