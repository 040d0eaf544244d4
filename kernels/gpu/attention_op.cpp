#include "gpu/attention_op.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// Enough for a few waves of warps, which evens out sequences of unequal length.
constexpr int decode_warps_per_unit = 24;

/// Past this, merging costs more than splitting gains.
constexpr int most_splits = 128;

}  // namespace

AttentionOp::AttentionOp(const StepLimits& limits, int compute_units, Arena& arena)
    : wanted_splits_(
          divide_up(compute_units * decode_warps_per_unit, std::max(limits.heads.kv_heads, 1))) {
  const std::size_t slots =
      static_cast<std::size_t>(wanted_splits_ + limits.sequences) * limits.heads.query_heads;
  split_weights_ = arena.take<SplitWeight>(slots);
  split_values_ = arena.take<float>(slots * padded_head_size(limits.heads.head_size));
}

int AttentionOp::splits_for(int sequences) const {
  return std::min(divide_up(wanted_splits_, sequences), most_splits);
}

void AttentionOp::run(Queue& queue, const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                      Softmax softmax, Rows<Bf16> output) const {
  softmax.scale *= cache.key_scale * log2_e;
  const HeadLayout& heads = cache.heads;
  const int size = padded_head_size(heads.head_size);
  const int group = heads.query_heads / heads.kv_heads;
  const int head_parts = heads.kv_heads * value_parts(size);
  int splits = splits_for(batch.sequence_count);
  if (softmax.window > 0) {
    splits = std::min(splits, divide_up(softmax.window, page_tokens) + 1);
  }
  const AttentionArguments arguments{
      batch, qkv, cache, softmax, output, {splits, size, split_weights_, split_values_}};

  if (batch.rows > batch.sequence_count) {
    const int blocks = first_query_block(batch.rows, batch.sequence_count, group) * head_parts;
    queue.launch(kernel_for(fmt::format("attend_prefill_{}", size), cache.format),
                 {blocks, queue.threads_in(tile_block_warps),
                  2 * sizeof(Piece) * prefill_stage_pieces(size)},
                 arguments);
  }
  if (batch.sequence_count > 1 || batch.rows == 1) {
    const int warps = batch.sequence_count * head_parts * divide_up(group, tile_size) * splits;
    queue.launch(kernel_for(fmt::format("attend_decode_{}", size), cache.format),
                 {divide_up(warps, decode_block_warps), queue.threads_in(decode_block_warps)},
                 arguments);
    queue.launch(
        "merge_splits",
        {batch.sequence_count * heads.query_heads, plain_block_threads, sizeof(MergeShared)},
        arguments);
  }
}

}  // namespace infersweep::kernels::gpu
