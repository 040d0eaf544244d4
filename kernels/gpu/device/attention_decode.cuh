#pragma once

// Attention for sequences that decode one token, or verify a few. There is nothing to stage: a warp
// takes every `splits`-th page straight from memory, and a second kernel merges the splits. The
// grid does not depend on the sequences' lengths, so a captured step stays valid as they grow.

#include "gpu/device/attention.cuh"

namespace infersweep::kernels::gpu {

GPU_FUNCTION int page_count(const SequenceSpan& sequence) {
  return (sequence.first_position + sequence.rows - 1) / page_tokens + 1;
}

/// Registers hold only a few of a page's loads at once. This way memory is asked for all of it.
template <int Size, class Stored>
GPU_FUNCTION void prefetch_page(const Stored* page) {
  constexpr int line_pieces = 128 / sizeof(Stored);
  constexpr int pieces = 2 * page_key_pieces(Size);
  GPU_UNROLL
  for (int first = 0; first < pieces; first += lanes * line_pieces) {
    prefetch_line(page + (first + lane_index() * line_pieces) % pieces);
  }
}

template <int Size, class Stored>
GPU_FUNCTION void attend_few_rows(const AttentionArguments& arguments) {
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
  const int query_tile = take_digit((arguments.split_rows * group + tile_size - 1) / tile_size);
  const int kv_head = take_digit(heads.kv_heads);
  const int number = take_digit(batch.sequence_count);
  const int split = task;
  const SequenceSpan sequence = batch.sequences[number];
  const Splits& splits = arguments.splits;
  const int first_page = first_page_seen(arguments.softmax, sequence.first_position) + split;
  const QueryTile queries{sequence, group, kv_head, query_tile * tile_size};
  if (!arguments.splits_keys(sequence) || !queries.has(0) || split >= splits.count ||
      first_page >= page_count(sequence)) {
    return;
  }

  const int first_feature = value_part * value_part_size(Size);
  const auto open_page = [&](int page) {
    const auto* keys =
        head_page<Stored>(arguments.cache, page_number(batch, sequence, page), kv_head);
    prefetch_page<Size>(keys);
    return keys;
  };
  const Stored* keys = open_page(first_page);
  RunningAttention<Size> attention;
  attention.start(arguments.softmax, heads.head_size, first_feature, queries,
                  FloatQueries<Size>{arguments});
  GPU_NO_UNROLL
  for (int page = first_page;;) {
    attention.add_page(page, keys, keys + page_key_pieces(Size) + first_feature * slab_row_pieces);
    page += splits.count;
    if (page >= page_count(sequence)) {
      break;
    }
    keys = open_page(page);
  }

  attention.finish([&](int query, SplitWeight weight, auto for_each_value) {
    if (!queries.has(query)) {
      return;
    }
    const int row = number * arguments.split_rows + queries.row(query) - sequence.first_row;
    const std::size_t at = splits.index(row * heads.query_heads + queries.head(query), split);
    if (value_part == 0 && tile::column(0) == 0) {
      splits.weights[at] = weight;
    }
    float* values = splits.values + at * Size + first_feature;
    for_each_value([&](int feature, float sum) { values[feature] = sum; });
  });
}

/// A plain block for each query head of `split_rows` rows of each sequence.
GPU_FUNCTION void merge_head(const AttentionArguments& arguments) {
  const HeadLayout& heads = arguments.cache.heads;
  const int head = block_index() % heads.query_heads;
  const int task = block_index() / heads.query_heads;
  const int row = task % arguments.split_rows;
  const SequenceSpan sequence = arguments.batch.sequences[task / arguments.split_rows];
  if (arguments.splits_keys(sequence) && row < sequence.rows) {
    const int pages =
        page_count(sequence) - first_page_seen(arguments.softmax, sequence.first_position);
    merge_query(arguments.splits, block_index(), pages, normaliser_of(arguments, head),
                StoreHead{arguments.output.row(sequence.first_row + row) + head * heads.head_size,
                          heads.head_size});
  }
}

}  // namespace infersweep::kernels::gpu
