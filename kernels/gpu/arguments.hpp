#pragma once

// Each kernel takes one struct of arguments by value, on a one-dimensional grid. Block shapes are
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
  const Bf16* addend = nullptr;  ///< If set, its rows are first added to the input, in place.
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
  Rows<Bf16> values;
};

/// The kernel makes plain bf16 of a weight, with its scales. It takes a block for each row.
struct UnpackArguments {
  WeightView weight;
  Piece* output;
};

/// The kernel takes a block of at least two warps for each row.
struct SampleArguments {
  Rows<float> logits;
  const SampleRequest* requests;
  Rows<const TokenSetWord> seen;
  LogitEdits edits;
  SampleResult* results;
  int threads;
};

/// Top-k and top-p each find their lowest logit in this many passes, a byte of it in each.
inline constexpr int cut_off_passes = sizeof(float);

struct SampleShared {
  ReductionSlots reduction;

  /// For each value of a byte, this has a sum for each memory bank, so that lanes never collide.
  int histogram[256][32];
  int totals[256];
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
