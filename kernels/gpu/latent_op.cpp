#include "gpu/latent_op.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// A step whose rows would need more is scored in chunks.
constexpr int most_scores = 32 * 1024 * 1024;

constexpr int scoring_warps_per_unit = 16;

/// A block of attention has a compute unit to itself, and two rounds even out unequal lengths.
constexpr int attention_blocks_per_unit = 2;

/// Merging costs more with each split. With this many, one token and its draft fill an H100.
constexpr int most_latent_splits = 66;

/// The fused kernels read a head's weights again for each row.
constexpr int most_fused_rows = 8;

}  // namespace

LatentOp::LatentOp(const StepLimits& limits, int compute_units, Arena& arena)
    : compute_units_(compute_units) {
  const int heads = limits.latent.heads;
  const int longest = limits.latent.longest;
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

int LatentOp::longest_of(const Batch& batch) const {
  if (batch.host_sequences == nullptr) {
    return scores_.width;
  }
  int longest = 0;
  for (const SequenceSpan& sequence : std::span(batch.host_sequences, batch.sequence_count)) {
    longest = std::max(longest, sequence.first_position + sequence.rows);
  }
  return longest;
}

int LatentOp::scoring_splits(int rows, int runs) const {
  return std::min(divide_up(compute_units_ * scoring_warps_per_unit, rows), runs);
}

void LatentOp::select(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                      Rows<const float> head_weights, const TokenCache& keys,
                      Rows<std::int32_t> selected) const {
  const int longest = longest_of(batch) / keys.rate;
  if (longest <= selected.width) {
    return;  // No row can see more than it may choose.
  }
  const int chunk_rows = scores_.count * scores_.width / longest;
  for (int first = 0; first < batch.rows; first += chunk_rows) {
    const int rows = std::min(chunk_rows, batch.rows - first);
    const int splits = scoring_splits(rows, divide_up(longest, page_tokens));
    const SelectArguments arguments{
        batch, first, splits, queries, head_weights, keys, {scores_.data, rows, longest}, selected};
    queue.launch(
        keys.rate == 1 ? "score_tokens" : "score_entries",
        {divide_up(rows * splits, decode_block_warps), queue.threads_in(decode_block_warps)},
        arguments);
    queue.launch("select_tokens", {rows, plain_block_threads, sizeof(SelectShared)}, arguments);
  }
}

void LatentOp::select_blocks(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                             const TokenCache& keys, const BlockChoice& choice,
                             Rows<std::int32_t> selected) const {
  const int blocks = divide_up(longest_of(batch), choice.tokens);
  if (blocks <= selected.width) {
    return;
  }
  const int heads = queries.count;
  const int chunk_rows = scores_.count * scores_.width / (heads * blocks);
  for (int first = 0; first < batch.rows; first += chunk_rows) {
    const int rows = std::min(chunk_rows, batch.rows - first);
    const int splits = scoring_splits(rows, blocks);
    const SelectBlocksArguments arguments{
        {batch, first, splits, queries, {}, keys, {scores_.data, rows * heads, blocks}, selected},
        choice};
    queue.launch(
        "score_blocks",
        {divide_up(rows * splits, decode_block_warps), queue.threads_in(decode_block_warps)},
        arguments);
    queue.launch("select_blocks", {rows * heads, plain_block_threads, sizeof(SelectShared)},
                 arguments);
  }
}

Splits LatentOp::splits_for(int rows) const {
  Splits splits = splits_;
  splits.count = std::clamp(splits_.count / rows, 1, most_latent_splits);
  return splits;
}

void LatentOp::launch_attention(Queue& queue, const char* kind, const LatentArguments& arguments) {
  const Heads<const Bf16>& queries = arguments.queries;
  const int blocks =
      queries.rows * arguments.splits.count * divide_up(queries.count, latent_block_heads);
  queue.launch(kernel_for(fmt::format("attend_{}", kind), arguments.cache.format),
               {blocks, queue.threads_in(tile_block_warps), sizeof(LatentShared)}, arguments);
}

void LatentOp::attend(Queue& queue, const Batch& batch, int first_row, Heads<const Bf16> queries,
                      const TokenCache& cache, Rows<const std::int32_t> selected, float scale,
                      Heads<Bf16> output) const {
  const LatentArguments arguments{batch,    first_row,
                                  queries,  cache,
                                  selected, scale * cache.scale * log2_e,
                                  output,   splits_for(queries.rows)};
  attend_and_merge(queue, "latent", arguments);
}

void LatentOp::attend_compressed(Queue& queue, const Batch& batch, Heads<const Bf16> queries,
                                 const CompressedContext& context, float scale,
                                 Heads<Bf16> output) const {
  attend_and_merge(
      queue, "compressed",
      {batch, 0, queries, context.entries, context.selected, scale * context.entries.scale * log2_e,
       output, splits_for(queries.rows), context.recent, context.window, context.sinks});
}

void LatentOp::attend_and_merge(Queue& queue, const char* kind, const LatentArguments& arguments) {
  launch_attention(queue, kind, arguments);
  if (arguments.splits.count > 1) {
    queue.launch(fmt::format("merge_{}_splits", kind),
                 {arguments.queries.rows * arguments.queries.count, plain_block_threads,
                  sizeof(MergeShared)},
                 arguments);
  }
}

bool LatentOp::has_few_rows(const Batch& batch, const LatentMix& mix) const {
  return batch.rows <= most_fused_rows && splits_for(batch.rows).count > 1 &&
         mix.layout.plain_size <= max_latent_size;
}

void LatentOp::mix_few_rows(Queue& queue, const Batch& batch, const LatentMix& mix,
                            Heads<Bf16> output) const {
  const LatentLayout& layout = mix.layout;
  const int row_blocks = layout.heads * divide_up(layout.rank, absorbed_block_features) + 1;
  queue.launch(
      "absorb_queries", {batch.rows * row_blocks, plain_block_threads, sizeof(LatentVectorShared)},
      AbsorbArguments{
          {batch, mix.token, mix.norm, mix.angles, mix.rotation_from(layout.rank), mix.cache},
          mix.queries,
          view_of(mix.key_up.first),
          mix.key_up.stride,
          mix.absorbed});
  const LatentArguments arguments{batch,        0,
                                  mix.absorbed, mix.cache,
                                  mix.selected, mix.scale * mix.cache.scale * log2_e,
                                  mix.attended, splits_for(batch.rows)};
  launch_attention(queue, "latent", arguments);
  queue.launch(
      "merge_latent_values",
      {batch.rows * layout.heads * divide_up(layout.value_size, value_block_features),
       plain_block_threads, sizeof(LatentVectorShared)},
      LatentValueArguments{arguments, view_of(mix.value_up.first), mix.value_up.stride, output});
}

}  // namespace infersweep::kernels::gpu
