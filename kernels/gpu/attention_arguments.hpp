#pragma once

// The arguments of the kernels for attention, on the terms of arguments.hpp.

#include "gpu/arguments.hpp"
#include "gpu/libraries.hpp"

namespace infersweep::kernels::gpu {

/// The kernel takes a block for each row, and a thread for each pair of features.
struct AngleArguments {
  Batch batch;
  const float* frequencies;
  float magnitude;
  Rows<float> angles;
};

/// The kernel takes a warp for each query, key and value head of each row.
struct RopeArguments {
  Batch batch;
  Rows<const float> angles;
  HeadNorms norms;
  Rows<float> qkv;
  KvCache cache;
};

/// What one split of the keys contributes to one query head.
struct SplitWeight {
  float peak;   ///< This is the highest score, as a power of two.
  float total;  ///< This is the sum of the weights, each relative to the peak.
};

/// The partial results of several warps or blocks, to which a query's keys are dealt out in turn.
struct Splits {
  int count;
  int size;              ///< A split has this many values, which is a power of two.
  SplitWeight* weights;  ///< [query][split]
  float* values;         ///< [query][split][size]

  [[nodiscard]] constexpr std::size_t index(std::size_t query, int split) const {
    return query * count + split;
  }
};

struct AttentionArguments {
  Batch batch;
  Rows<const float> qkv;
  KvCache cache;
  Softmax softmax;  ///< Its scale is times log2(e) and the keys' scale.
  Rows<Bf16> output;

  /// The keys of a sequence of up to this many rows are split among warps. The splits cover each
  /// query head of so many rows of each sequence.
  int split_rows;
  Splits splits;

  /// A library takes the prompts that have at most this many keys. It may be 0.
  int library_keys;

  [[nodiscard]] constexpr bool splits_keys(const SequenceSpan& sequence) const {
    return sequence.rows > 0 && sequence.rows <= split_rows;
  }

  [[nodiscard]] constexpr bool goes_to_library(const SequenceSpan& sequence) const {
    return sequence.rows >= least_prompt_rows &&
           sequence.first_position + sequence.rows <= library_keys;
  }

  [[nodiscard]] constexpr bool goes_to_prefill(const SequenceSpan& sequence) const {
    return sequence.rows > 0 && !splits_keys(sequence) && !goes_to_library(sequence);
  }
};

/// A range of one sequence's pages.
struct PageRange {
  int first;
  int count;
};

/// Returns the pages that the prefill kernel reads for this sequence.
constexpr PageRange prefill_pages(const AttentionArguments& arguments,
                                  const SequenceSpan& sequence) {
  const int first = arguments.softmax.first_key(sequence.first_position) / page_tokens;
  const int end = (sequence.first_position + sequence.rows + page_tokens - 1) / page_tokens;
  return {first, arguments.goes_to_prefill(sequence) ? end - first : 0};
}

/// The kernel copies those pages of an FP8 cache to consecutive pages of a bf16 one. Its plain
/// blocks take one KV head of a page at a time, in turn.
struct WidenArguments {
  AttentionArguments attention;
  KvCache target;
  std::int32_t* target_pages;  ///< It gets the copies' numbers, at the same places as Batch::pages.
  int blocks;
};

/// A warp sums this many features of the values. More would not fit in its registers, so a wider
/// head is taken in parts.
constexpr int value_part_size(int padded_size) {
  return padded_size < 128 ? padded_size : 128;
}

constexpr int value_parts(int padded_size) {
  return padded_size / value_part_size(padded_size);
}

/// A query is one head of one row. A plain block takes queries of one sequence that share a KV
/// head. Narrow heads leave registers for more queries, which then share each load of a key.
constexpr int prefill_block_queries(int key_size, Tiles tiles) {
  return key_size == 64 && (tiles == Tiles::mma || tiles == Tiles::mfma) ? 256 : 128;
}

/// Numbers the blocks of queries with no pass over the batch: a sequence's blocks start here. This
/// leaves at most one idle block for each sequence.
constexpr int first_query_block(int first_row, int sequence, int group, int block_queries) {
  return first_row * group / block_queries + sequence;
}

/// Returns the number of pieces in one page's keys and one part of its values.
constexpr int staged_page_pieces(int key_size) {
  return page_key_pieces(key_size) + page_key_pieces(value_part_size(key_size));
}

/// A block of prefill passes a barrier after this many pages. Two such stages take at most 64 KiB.
constexpr int stage_pages(int key_size) {
  return key_size <= 128 ? 2 : 1;
}

constexpr std::size_t prefill_shared_bytes(int key_size) {
  return 2 * sizeof(Piece) * stage_pages(key_size) * staged_page_pieces(key_size);
}

/// The kernel copies one sequence's keys and values out of their pages, for a library. It takes a
/// plain block for each KV head of each page, and of the pages of zeros that follow.
struct GatherArguments {
  Batch batch;
  SequenceSpan sequence;
  KvCache cache;
  DenseHeads keys;
  DenseHeads values;
  AttentionLengths lengths;
  AttentionLengths* lengths_target;
};

/// This is small, so that a short batch still reaches every compute unit.
inline constexpr int decode_block_warps = 2;

/// A thread's share of the merge of one query head's splits.
struct MergedSplits {
  SplitWeight weight;
  float values[4];
};

struct MergeShared {
  MergedSplits shares[plain_block_threads];
};

}  // namespace infersweep::kernels::gpu
