#pragma once

// The arguments of the kernels for linear layers and experts, on the terms of arguments.hpp.

#include "gpu/arguments.hpp"

namespace infersweep::kernels::gpu {

enum class Epilogue { store, add, narrow, glu };

/// A row has an output for each row of the weight, or after a GLU half as many.
struct LinearOutput {
  Epilogue epilogue;
  void* data;
  int stride;  ///< It is counted in outputs.
  Glu glu;

  /// If set, any four outputs from a multiple of four on lie in one row, and can be one access.
  bool is_aligned = false;

  /// Returns whether the outputs are bf16. Otherwise they are float.
  [[nodiscard]] constexpr bool is_narrow() const { return epilogue >= Epilogue::narrow; }
};

/// Rows of the output that one matrix of a stack makes.
struct RowRun {
  int matrix;
  int first;
  int rows;
};

/// A shared expert, whose blocks of rows follow those of the routed experts in one launch.
struct SharedRows {
  WeightView weight;
  int first_block;
  int rows = 0;  ///< It is 0 if the launch has no such expert.
  int first_input;
  int first_output;
  float* sums = nullptr;  ///< If set, its outputs are stored here as floats, with the same stride.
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
  SharedRows shared;
};

/// Blocks that share out the depth, each writing its sums to an output of its own.
struct DepthSplit {
  int groups;  ///< Each split takes this many, but for the last.
  std::size_t output_stride = 0;
};

struct LinearArguments {
  const Piece* input;  ///< It holds rows of weight.groups * group_depth bf16.
  int input_stride;    ///< It is counted in pieces.
  int rows;
  int row_blocks;
  WeightView weight;
  Stack stack;
  DepthSplit split;
  LinearOutput output;

  /// While the kernel before still runs, each block prefetches this many bytes of the weight.
  int early_bytes;
};

/// Blocks prefetch no more than this together, so that it stays in the cache until it is used.
inline constexpr std::size_t most_early_bytes = 16 * 1024 * 1024;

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

/// Each warp of the streaming kernel takes this many weight rows.
inline constexpr int stream_warp_rows = 2 * tile_size;

/// A block is wide enough that it reads no more bytes of inputs than of quantised weights. For 128
/// rows and 4 bits that would take all of a compute unit's registers for the sums alone.
constexpr int stream_warps(int rows, WeightFormat format) {
  return rows > (has_four_bits(format) ? 32 : 64) ? 8 : 4;
}

/// Returns the most groups of the depth that one stage of its inputs has. A lane keeps as many
/// groups of weights in the registers that the sums leave.
constexpr int stream_stage_groups(int rows, WeightFormat format) {
  if (rows > 32) {
    return 1;
  }
  return has_four_bits(format) ? 4 : 2;
}

/// The GEMM has two stages, each with a group of the depth of its inputs and of its weights.
inline constexpr std::size_t gemm_shared_bytes =
    2 * sizeof(Bf16) * (gemm_block.rows + gemm_block.weight_rows) * group_depth;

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

/// The kernel adds up the splits of a product, and applies the bias and the epilogue. It runs on
/// row slices, with four adjacent features in each thread.
struct FinishArguments {
  Rows<const float> sums;  ///< They may be the output. Their rows are aligned to 16 bytes.
  int splits;
  const float* bias;
  int features;  ///< It is a multiple of four.
  LinearOutput output;
};

/// An operand of a library's FP8 product, in the layout that libraries.hpp describes.
struct Fp8Operand {
  std::byte* codes;
  float* scales;
  int rows;
  int groups;  ///< Each row has this many groups of coded_depth values.
};

/// The kernel prepares both sides of a library's FP8 product. In its first `input_blocks` plain
/// blocks, a thread turns a piece of the input into codes. In the others, a thread lays out
/// `library_scale_batch` scales of a weight's row.
struct LibraryFp8Arguments {
  Rows<const Bf16> input;  ///< Its rows are whole pieces. Rows past its count are zeros.
  int rows;                ///< This many are converted.
  Fp8Operand operand;

  /// If set, each row of the input goes to the rows that this lists, where they are not negative.
  Rows<const std::int32_t> places;

  /// If set, each row of the input holds gates and then ups, and only this many rows are in use.
  const std::int32_t* gated_rows;
  Glu glu;

  int input_blocks;
  WeightView weight;
  std::size_t weight_stride;
  int matrices;
  float* weight_scales;
};

inline constexpr int library_scale_batch = 8;

}  // namespace infersweep::kernels::gpu
