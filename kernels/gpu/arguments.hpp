#pragma once

// Each kernel takes one of these structs by value, on a one-dimensional grid. Block shapes are
// given in warps, since a warp has 32 lanes on some chips and 64 on others.

#include "gpu/layouts.hpp"

namespace infersweep::kernels::gpu {

inline constexpr float log2_e = 1.44269504088896340736F;

inline constexpr int max_block_threads = 1024;

/// The kernels that work on single elements have blocks of this many threads.
inline constexpr int plain_block_threads = 256;

/// The kernels that multiply tiles have blocks of this many warps.
inline constexpr int tile_block_warps = 8;

/// A thread has this many elements in flight, where a row is cut into slices of a plain block each.
inline constexpr int slice_batch = 4;

constexpr int row_slices(int width) {
  return (width + plain_block_threads * slice_batch - 1) / (plain_block_threads * slice_batch);
}

/// The shared memory of a block that only reduces values across its warps.
struct ReductionSlots {
  std::uint64_t slots[max_block_threads / 32];
};

// Rows.

/// The kernel takes a block for each row.
struct EmbedArguments {
  WeightView table;
  const std::int32_t* tokens;
  Rows<float> output;
};

/// The kernel takes a block for each row.
struct NormArguments {
  Rows<const float> input;
  const std::int32_t* pick;
  const float* scale;
  float epsilon;
  Rows<Bf16> output;
  int threads;
};

/// A thread of the norm has this many values in flight.
inline constexpr int norm_batch = 8;

/// The kernel copies rows into wider ones, and zeroes the rest. It takes a block for each row.
struct PadArguments {
  Rows<const Bf16> input;
  Rows<Bf16> output;
};

/// The kernel runs on row slices.
struct GateArguments {
  Rows<const float> gates;
  bool by_row;
  Rows<Bf16> values;
};

/// The kernel makes plain bf16 of a weight, with its scales. It takes a block for each row.
struct UnpackArguments {
  WeightView weight;
  Piece* output;
};

/// The kernel takes a block of at least two warps for each row.
struct SampleArguments {
  Rows<const float> logits;
  const SampleRequest* requests;
  Rows<const TokenSetWord> seen;
  SampleResult* results;
  int threads;
};

// Linear layers.

enum class Epilogue { store, add, narrow, glu };

/// A row has an output for each row of the weight, or after a GLU half as many.
struct LinearOutput {
  Epilogue epilogue;
  void* data;
  int stride;  ///< It is counted in outputs.
  Glu glu;

  /// Returns whether the outputs are bf16. Otherwise they are float.
  [[nodiscard]] constexpr bool is_narrow() const { return epilogue >= Epilogue::narrow; }
};

/// Rows of the output that one matrix of a stack makes.
struct RowRun {
  int matrix;
  int first;
  int rows;
};

/// How rows find their matrix. With the defaults there is only one.
struct Stack {
  std::size_t stride = 0;

  /// Input and output have this many rows for each of the product's, one for each matrix in turn.
  int heads = 1;

  // For experts, an output row is a route. A block either takes one route, or a run of `order`.
  int outputs_per_input = 1;
  const Route* routes = nullptr;
  const RowRun* runs = nullptr;
  const std::int32_t* order = nullptr;
  ExpertMap map;
};

struct LinearArguments {
  const Piece* input;  ///< It holds rows of weight.groups * group_depth bf16.
  int input_stride;    ///< It is counted in pieces.
  int rows;
  int row_blocks;
  WeightView weight;
  Stack stack;
  LinearOutput output;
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

/// The arguments of the kernel that narrows each row of the input, and of the product that follows.
struct NarrowArguments {
  LinearArguments linear;
  WeightView inputs;  ///< These are laid out like a weight.
};

struct NarrowSide {
  Piece slabs[2][gemm_block.rows * slab_row_pieces];
  HalfPiece scales[gemm_block.rows];
};

struct NarrowShared {
  NarrowSide inputs;
  NarrowSide weights;
};

/// The kernel applies the bias and the GLU to a product that a library made. It runs on row slices.
struct FinishArguments {
  Rows<const float> sums;  ///< They may be the output.
  const float* bias;
  int features;
  LinearOutput output;
};

// Attention.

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
  Splits splits;  ///< These cover each query head of each sequence that has one row.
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

/// Returns the number of pieces in one page's keys and one part of its values.
constexpr int prefill_stage_pieces(int padded_size) {
  return page_key_pieces(padded_size) + page_key_pieces(value_part_size(padded_size));
}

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

// Probes.

enum class Tiles : std::int32_t { portable, mma, mfma, wmma };

constexpr std::uint32_t format_bit(WeightFormat format) {
  return 1U << static_cast<unsigned>(format);
}

struct TileProbeInput {
  Piece left[tile_size][slab_row_pieces];
  Piece right[slab_depth][slab_row_pieces];
  Piece next[tile_size][slab_row_pieces];
};

struct TileProbeOutput {
  Tiles tiles;
  std::int32_t lanes;
  /// It has a bit for each WeightFormat that has matrix instructions.
  std::uint32_t narrow_formats;
  float product[tile_size][slab_depth];     ///< left x right^T
  float chained[tile_size][tile_size];      ///< product x next^T
  float staged[tile_size][tile_size];       ///< The upper half of right x its lower half^T
  float transposed[tile_size][slab_depth];  ///< (left x right^T) x right
  float row_peaks[tile_size];               ///< These are the peaks of the rows of `product`.
  float row_totals[tile_size];
};

/// The kernel takes one block of one warp.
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
