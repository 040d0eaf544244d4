#pragma once

// Each kernel takes one of these structs by value, on a one-dimensional grid. Block shapes are
// given in warps, since a warp has 32 lanes on some chips and 64 on others.

#include "gpu/layouts.hpp"

namespace infersweep::kernels::gpu {

inline constexpr float log2_e = 1.44269504088896340736F;

inline constexpr int max_block_threads = 1024;

/// For the kernels that work on single elements.
inline constexpr int plain_block_threads = 256;

/// For the kernels that multiply tiles.
inline constexpr int tile_block_warps = 8;

/// The shared memory of a block that only reduces values across its warps.
struct ReductionSlots {
  std::uint64_t slots[max_block_threads / 32];
};

// Rows.

/// A block for each row.
struct EmbedArguments {
  WeightView table;
  const std::int32_t* tokens;
  Rows<float> output;
};

/// A block for each row.
struct NormArguments {
  Rows<const float> input;
  const std::int32_t* pick;
  const float* scale;
  float epsilon;
  Rows<Bf16> output;
  int threads;
};

/// The values that a thread of the norm has in flight.
inline constexpr int norm_batch = 8;

/// Copies rows into wider ones, and zeroes the rest. A block for each row.
struct PadArguments {
  Rows<const Bf16> input;
  Rows<Bf16> output;
};

/// A block for each row, of at least two warps.
struct SampleArguments {
  Rows<const float> logits;
  const SampleRequest* requests;
  SampleResult* results;
  int threads;
};

// Linear layers.

enum class Epilogue { store, add, swiglu };

struct LinearArguments {
  const Piece* input;  ///< [rows][weight.groups * group_depth] bf16.
  int rows;
  WeightView weight;
  Epilogue epilogue;
  void* output;  ///< [rows][features]: bf16 after a SwiGLU, and otherwise float.
  int features;  ///< Half of the weight's rows for a SwiGLU, and otherwise all.
};

/// The part of a product that one block makes.
struct LinearBlock {
  int rows;
  int weight_rows;
};

inline constexpr LinearBlock gemv_block{tile_size, tile_size};
inline constexpr LinearBlock wide_gemv_block{4 * tile_size, 2 * tile_size};
inline constexpr LinearBlock gemm_block{128, 128};

/// Each warp's sums for one tile of rows. The odd stride spreads them over the banks.
struct GemvShared {
  float sums[tile_block_warps][tile_size][wide_gemv_block.weight_rows + 1];
};

struct GemmStage {
  Piece input[2][gemm_block.rows * slab_row_pieces];
  Piece weights[2][gemm_block.weight_rows * slab_row_pieces];
};

struct GemmShared {
  GemmStage stages[2];
};

/// Applies the bias and the SwiGLU to a product that a library made.
struct FinishArguments {
  const float* sums;  ///< [rows][weight rows]. It may be the output.
  LinearArguments linear;
};

inline constexpr int finish_batch = 4;

// Attention.

/// A block for each row, and a thread for each pair of features.
struct AngleArguments {
  Batch batch;
  const float* frequencies;
  float magnitude;
  Rows<float> angles;
};

/// A warp for each query, key and value head of each row.
struct RopeArguments {
  Batch batch;
  Rows<const float> angles;
  HeadNorms norms;
  Rows<float> qkv;
  KvCache cache;
};

/// What one split of the keys contributes to one query head.
struct SplitWeight {
  float peak;   ///< The highest score, as a power of two.
  float total;  ///< Of the weights, each relative to the peak.
};

struct AttentionArguments {
  Batch batch;
  Rows<const float> qkv;
  KvCache cache;
  float scale;  ///< Times log2(e).
  Rows<Bf16> output;

  // For sequences of one row, whose pages are dealt out in turn to `splits` warps.
  int splits;
  SplitWeight* split_weights;  ///< [sequence][query head][split]
  float* split_values;         ///< [sequence][query head][split][padded head size]
};

/// A warp sums this many features of the values. More would not fit in its registers, so a wider
/// head is taken in parts.
constexpr int value_part_size(int padded_size) {
  return padded_size < 128 ? padded_size : 128;
}

constexpr int value_parts(int padded_size) {
  return padded_size / value_part_size(padded_size);
}

/// A query is one head of one row. A block takes queries of one sequence that share a KV head.
inline constexpr int prefill_block_queries = tile_block_warps * tile_size;

/// Numbers the blocks of queries with no pass over the batch: a sequence's blocks start here. This
/// leaves at most one idle block for each sequence.
constexpr int first_query_block(int first_row, int sequence, int group) {
  return first_row * group / prefill_block_queries + sequence;
}

/// One page's keys and one part of its values.
constexpr int prefill_stage_pieces(int padded_size) {
  return page_key_pieces(padded_size) + page_key_pieces(value_part_size(padded_size));
}

/// Small, so that a short batch still reaches every compute unit.
inline constexpr int decode_block_warps = 2;

/// A thread's share of the merge of one query head's splits.
struct MergedSplits {
  SplitWeight weight;
  float values[4];
};

struct MergeShared {
  MergedSplits shares[plain_block_threads];
};

// Probes.

enum class Tiles : std::int32_t { portable, mma, mfma, wmma };

struct TileProbeInput {
  Piece left[tile_size][slab_row_pieces];
  Piece right[slab_depth][slab_row_pieces];
  Piece next[tile_size][slab_row_pieces];
};

struct TileProbeOutput {
  Tiles tiles;
  std::int32_t lanes;
  float product[tile_size][slab_depth];  ///< left x right^T
  float chained[tile_size][tile_size];   ///< product x next^T
  float staged[tile_size][tile_size];    ///< The upper half of right x its lower half^T
  float row_peaks[tile_size];            ///< Of the product.
  float row_totals[tile_size];
};

/// One block of one warp.
struct TileProbeArguments {
  const TileProbeInput* input;
  TileProbeOutput* output;
};

/// Each thread of a plain block reads `read_probe_batch` pieces.
struct ReadProbeArguments {
  const Piece* memory;
  std::uint32_t* sink;
};

inline constexpr int read_probe_batch = 8;

/// Each warp of a tile block multiplies `spin_probe_tiles` tiles in each round.
struct SpinProbeArguments {
  const TileProbeInput* input;
  int rounds;
  float* sink;
};

inline constexpr int spin_probe_tiles = 4;

}  // namespace infersweep::kernels::gpu
