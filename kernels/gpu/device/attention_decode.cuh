#pragma once

// Attention for sequences of one row. Each key is read once, so there is nothing to stage: a warp
// takes every `splits`-th page straight from memory, and a second kernel merges the splits. The
// grid does not depend on the sequences' lengths, so a captured step stays valid as they grow.

#include "gpu/device/attention.cuh"

namespace infersweep::kernels::gpu {

GPU_FUNCTION int page_count(const SequenceSpan& sequence) {
  return sequence.first_position / page_tokens + 1;
}

GPU_FUNCTION std::size_t first_split(const AttentionArguments& arguments, int sequence, int head) {
  const std::size_t heads = arguments.cache.heads.query_heads;
  return (sequence * heads + head) * arguments.splits;
}

/// Registers hold only a few of a page's loads at once. This way memory is asked for all of it.
template <int Size>
GPU_FUNCTION void prefetch_page(const Piece* page) {
  constexpr int line_pieces = 128 / sizeof(Piece);
  GPU_UNROLL
  for (int first = 0; first < 2 * page_key_pieces(Size); first += lanes * line_pieces) {
    prefetch_line(page + first + lane_index() * line_pieces);
  }
}

template <int Size>
GPU_FUNCTION void attend_one_row(const AttentionArguments& arguments) {
  const Batch& batch = arguments.batch;
  const HeadLayout& heads = arguments.cache.heads;
  const int group = heads.query_heads / heads.kv_heads;

  int task = block_index() * decode_block_warps + warp_index();
  const auto take_digit = [&](int base) {
    const int digit = task % base;
    task /= base;
    return digit;
  };
  const int value_part = take_digit(value_parts(Size));
  const int query_tile = take_digit((group + tile_size - 1) / tile_size);
  const int kv_head = take_digit(heads.kv_heads);
  const int number = take_digit(batch.sequence_count);
  const int split = task;
  const SequenceSpan sequence = batch.sequences[number];
  if (sequence.rows != 1 || split >= smaller(arguments.splits, page_count(sequence))) {
    return;
  }

  const QueryTile queries{sequence, group, kv_head, query_tile * tile_size};
  const int first_feature = value_part * value_part_size(Size);
  const auto open_page = [&](int page) {
    const Piece* keys = head_page(arguments.cache, page_number(batch, sequence, page), kv_head);
    prefetch_page<Size>(keys);
    return keys;
  };
  const Piece* keys = open_page(split);
  RunningAttention<Size> attention(arguments, queries, first_feature);
  GPU_NO_UNROLL
  for (int page = split;;) {
    attention.add_page(page, keys, keys + page_key_pieces(Size) + first_feature * slab_row_pieces);
    page += arguments.splits;
    if (page >= page_count(sequence)) {
      break;
    }
    keys = open_page(page);
  }

  attention.finish([&](int query, SplitWeight weight, auto for_each_value) {
    if (!queries.has(query)) {
      return;
    }
    const std::size_t at = first_split(arguments, number, queries.head(query)) + split;
    if (value_part == 0 && tile::column(0) == 0) {
      arguments.split_weights[at] = weight;
    }
    float* values = arguments.split_values + at * Size + first_feature;
    for_each_value([&](int feature, float sum) { values[feature] = sum; });
  });
}

GPU_FUNCTION void merge_into(MergedSplits& merged, const MergedSplits& other) {
  const float peak = fast_max(merged.weight.peak, other.weight.peak);
  const float own_factor = fast_exp2(merged.weight.peak - peak);
  const float other_factor = fast_exp2(other.weight.peak - peak);
  merged.weight = {peak, merged.weight.total * own_factor + other.weight.total * other_factor};
  GPU_UNROLL
  for (int index = 0; index < 4; ++index) {
    merged.values[index] = merged.values[index] * own_factor + other.values[index] * other_factor;
  }
}

/// A plain block for each query head of each sequence. A thread takes four features of some splits.
GPU_FUNCTION void merge_head(const AttentionArguments& arguments) {
  const HeadLayout& heads = arguments.cache.heads;
  const int number = block_index() / heads.query_heads;
  const int head = block_index() % heads.query_heads;
  const SequenceSpan sequence = arguments.batch.sequences[number];
  if (sequence.rows != 1) {
    return;
  }
  const int splits = smaller(arguments.splits, page_count(sequence));
  const int quads = padded_head_size(heads.head_size) / 4;
  const int quad = thread_index() % quads;
  const int teams = plain_block_threads / quads;
  const std::size_t first = first_split(arguments, number, head);

  MergedSplits merged{{no_peak, 0}, {}};
  GPU_UNROLL_BY(4)
  for (int split = thread_index() / quads; split < splits; split += teams) {
    const Piece values =
        reinterpret_cast<const Piece*>(arguments.split_values)[(first + split) * quads + quad];
    MergedSplits next{arguments.split_weights[first + split], {}};
    GPU_UNROLL
    for (int index = 0; index < 4; ++index) {
      next.values[index] = __builtin_bit_cast(float, values.words[index]);
    }
    merge_into(merged, next);
  }
  MergedSplits* shares = shared<MergeShared>()->shares;
  shares[thread_index()] = merged;
  barrier();
  if (thread_index() >= quads) {
    return;
  }

  for (int team = 1; team < teams; ++team) {
    merge_into(merged, shares[team * quads + quad]);
  }
  Bf16* output = arguments.output.row(sequence.first_row) + head * heads.head_size;
  const float factor = fast_inverse(merged.weight.total);
  GPU_UNROLL
  for (int index = 0; index < 4; ++index) {
    if (4 * quad + index < heads.head_size) {
      output[4 * quad + index] = round_to_bf16(merged.values[index] * factor);
    }
  }
}

}  // namespace infersweep::kernels::gpu
