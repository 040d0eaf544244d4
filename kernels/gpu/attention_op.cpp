#include "gpu/attention_op.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "gpu/layer_arguments.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// Enough for a few waves of warps, which evens out sequences of unequal length.
constexpr int decode_warps_per_unit = 24;

/// Past this, merging costs more than splitting gains, unless compute units would stand idle.
constexpr int most_splits = 128;

/// A prompt whose keys and values would take more than this stays on our own kernel.
constexpr std::size_t most_gathered_bytes = 256 * mebibyte;

/// This plan reads the cache itself, in either format.
constexpr std::string_view direct_plan = "tiles";

std::span<const SequenceSpan> known_sequences(const Batch& batch) {
  return {batch.host_sequences, batch.host_sequences == nullptr ? 0U : batch.sequence_count};
}

bool may_skip_blocks(const Batch& batch, const Softmax& softmax) {
  const auto is_long = [&](const SequenceSpan& sequence) {
    return sequence.first_position + sequence.rows > softmax.blocks.width * softmax.block_tokens;
  };
  return softmax.blocks.data != nullptr &&
         (batch.host_sequences == nullptr || std::ranges::any_of(known_sequences(batch), is_long));
}

}  // namespace

AttentionLengths lengths_of(const DenseAttention& attention, const SequenceSpan& sequence) {
  const int rows = sequence.rows;
  const int keys = sequence.first_position + rows;
  return {{{rows}},
          {{keys}},
          {{{0, rows * attention.queries.token_stride}},
           {{0, keys * attention.keys.token_stride}},
           {{0, keys * attention.values.token_stride}},
           {{0, rows * attention.output.token_stride}}}};
}

void launch_rotation(Queue& queue, Heads<const float> input, Rows<const float> angles,
                     const Rotation& rotation, Heads<Bf16> output) {
  queue.launch("rotate_heads",
               {input.rows * row_slices(input.count * input.size), plain_block_threads},
               RotateArguments{input, angles, rotation, output});
}

AttentionOp::AttentionOp(const Queue& queue, const StepLimits& limits, Tiles tiles, Arena& arena)
    : tiles_(tiles),
      verified_rows_(limits.verified_rows),
      wanted_splits_(divide_up(queue.facts().compute_units * decode_warps_per_unit,
                               std::max(limits.heads.kv_heads, 1))),
      widened_(limits, arena) {
  const auto [query_heads, kv_heads, size] = limits.heads;
  const std::size_t slots =
      static_cast<std::size_t>(wanted_splits_ + limits.sequences) * verified_rows_ * query_heads;
  split_weights_ = arena.take<SplitWeight>(slots);
  split_values_ = arena.take<float>(slots * padded_head_size(size));

  if (!queue.has(Library::attention) || kv_heads == 0 || size % tile_size != 0 ||
      !limits.has_prompts()) {
    return;
  }
  const auto fitting_keys =
      static_cast<int>(most_gathered_bytes / (2 * sizeof(Bf16) * kv_heads * size));
  dense_.most_keys = round_up(std::min(limits.reach, fitting_keys), dense_key_multiple);
  dense_.most_rows =
      std::min(round_up(limits.sequence_rows(), dense_key_multiple), dense_.most_keys);
  const auto take_heads = [&, size = size](int tokens, int count) {
    return DenseHeads{arena.take_rows<Bf16>(tokens, count * size).data, count, size, size,
                      count * size};
  };
  dense_.queries = dense_.output = take_heads(dense_.most_rows, query_heads);
  dense_.keys = take_heads(dense_.most_keys, kv_heads);
  dense_.values = take_heads(dense_.most_keys, kv_heads);
  dense_.lengths = arena.take<AttentionLengths>(1);
}

std::vector<Candidate> AttentionOp::plans(const AttentionProblem& problem) const {
  std::vector<Candidate> plans;
  if (dense_.most_keys > 0 && !problem.has_sinks) {
    plans.push_back({"attention-library", true});
  }
  if (widened_.has_room()) {
    plans.push_back({"widened-tiles"});
  }
  plans.push_back({std::string(direct_plan)});
  return plans;
}

bool AttentionOp::run_prompts_on_library(Queue& queue, const AttentionArguments& arguments) const {
  const auto [query_heads, kv_heads, size] = arguments.cache.heads;
  DenseAttention attention = dense_;
  attention.scale = arguments.softmax.scale / log2_e;
  for (const SequenceSpan& sequence : known_sequences(arguments.batch)) {
    if (!arguments.goes_to_library(sequence)) {
      continue;
    }
    attention.output.data = arguments.output.row(sequence.first_row);
    launch_rotation(queue,
                    {arguments.qkv.row(sequence.first_row), sequence.rows, query_heads, size, size,
                     arguments.qkv.width},
                    {}, {},
                    {static_cast<Bf16*>(attention.queries.data), sequence.rows, query_heads, size,
                     size, query_heads * size});
    const int pages =
        round_up(sequence.first_position + sequence.rows, dense_key_multiple) / page_tokens;
    queue.launch("gather_pages", {pages * kv_heads, plain_block_threads},
                 GatherArguments{arguments.batch, sequence, arguments.cache, attention.keys,
                                 attention.values, lengths_of(attention, sequence),
                                 const_cast<AttentionLengths*>(attention.lengths)});
    if (!queue.run_library(attention)) {
      return false;
    }
  }
  return true;
}

void AttentionOp::prefill(Queue& queue, const AttentionArguments& arguments) const {
  const HeadLayout& heads = arguments.cache.heads;
  const int size = padded_head_size(heads.head_size);
  const int query_blocks =
      first_query_block(arguments.batch.rows, arguments.batch.sequence_count,
                        heads.query_heads / heads.kv_heads, prefill_block_queries(size, tiles_));
  queue.launch(kernel_for(fmt::format("attend_prefill_{}", size), arguments.cache.format),
               {query_blocks * heads.kv_heads * value_parts(size), plain_block_threads,
                prefill_shared_bytes(size)},
               arguments);
}

void AttentionOp::split_keys(Queue& queue, AttentionArguments arguments) const {
  const HeadLayout& heads = arguments.cache.heads;
  const int sequences = arguments.batch.sequence_count;
  const int size = padded_head_size(heads.head_size);
  const int query_tiles =
      divide_up(arguments.split_rows * heads.query_heads / heads.kv_heads, tile_size);
  const int split_warps = sequences * heads.kv_heads * value_parts(size) * query_tiles;
  const int filling = divide_up(queue.facts().compute_units * decode_block_warps, split_warps);
  int splits = std::min(divide_up(wanted_splits_, sequences), std::max(most_splits, filling));
  if (arguments.softmax.window > 0) {
    splits = std::min(
        splits, divide_up(arguments.softmax.window + arguments.split_rows - 1, page_tokens) + 1);
  }
  arguments.splits = {splits, size, split_weights_, split_values_};
  queue.launch(
      kernel_for(fmt::format("attend_decode_{}", size), arguments.cache.format),
      {divide_up(split_warps * splits, decode_block_warps), queue.threads_in(decode_block_warps)},
      arguments);
  queue.launch("merge_splits",
               {sequences * arguments.split_rows * heads.query_heads, plain_block_threads,
                sizeof(MergeShared)},
               arguments);
}

void AttentionOp::attend_blocks(Queue& queue, AttentionArguments arguments) const {
  const HeadLayout& heads = arguments.cache.heads;
  const int rows = arguments.batch.rows;
  const int size = padded_head_size(heads.head_size);
  const int pages = arguments.softmax.blocks.width * arguments.softmax.block_tokens / page_tokens;
  const int splits = std::clamp(wanted_splits_ / rows, 1, pages);
  const int warps =
      rows * heads.kv_heads * divide_up(heads.query_heads / heads.kv_heads, tile_size) * splits;
  arguments.splits = {splits, size, split_weights_, split_values_};
  queue.launch(kernel_for(fmt::format("attend_blocks_{}", size), arguments.cache.format),
               {divide_up(warps, decode_block_warps), queue.threads_in(decode_block_warps)},
               arguments);
  if (splits > 1) {
    queue.launch("merge_block_splits",
                 {rows * heads.query_heads, plain_block_threads, sizeof(MergeShared)}, arguments);
  }
}

void AttentionOp::run(Queue& queue, const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                      Softmax softmax, Rows<Bf16> output) const {
  softmax.scale *= cache.key_scale * log2_e;
  AttentionArguments arguments{batch, qkv, cache, softmax, output};
  if (may_skip_blocks(batch, softmax)) {
    attend_blocks(queue, arguments);
    return;
  }
  const SequenceSpan any_captured{.rows = batch.rows / batch.sequence_count};
  const std::span<const SequenceSpan> sequences =
      batch.host_sequences == nullptr ? std::span(&any_captured, 1) : known_sequences(batch);
  bool has_prompts = false;
  for (const SequenceSpan& sequence : sequences) {
    has_prompts |= sequence.rows >= least_prompt_rows;
    if (sequence.rows <= verified_rows_) {
      arguments.split_rows = std::max(arguments.split_rows, sequence.rows);
    }
  }

  const AttentionProblem problem{cache.heads, cache.format, softmax.sinks != nullptr};
  // Shorter chunks read each page too seldom to repay a copy of it.
  const bool may_copy = has_prompts && batch.host_sequences != nullptr;
  if (may_copy && softmax.window == 0 &&
      queue.chooser().pick(problem, plans(problem)).uses_library) {
    arguments.library_keys = dense_.most_keys;
    if (!run_prompts_on_library(queue, arguments)) {
      queue.chooser().instead_of_library(problem, plans(problem));
      arguments.library_keys = 0;
    }
  }
  if (std::ranges::any_of(sequences, [&](const SequenceSpan& sequence) {
        return arguments.goes_to_prefill(sequence);
      })) {
    const bool widens = may_copy && widened_.has_room() &&
                        queue.chooser().pick(problem, plans(problem)).name != direct_plan;
    prefill(queue, widens ? widened_.copy(queue, arguments) : arguments);
  }
  if (arguments.split_rows > 0) {
    split_keys(queue, arguments);
  }
}

}  // namespace infersweep::kernels::gpu
