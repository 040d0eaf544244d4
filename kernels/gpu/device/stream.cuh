#pragma once

// A linear layer on up to 128 rows for each block. Each warp takes weight rows of its own straight
// from memory into the tiles, a stage ahead of their use. The warps share the inputs through two
// stages of shared memory, so that those are read once for the whole block.

#include "gpu/device/linear.cuh"
#include "gpu/device/tile.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

/// Returns how many blocks share a compute unit's registers.
constexpr int stream_blocks(int rows, WeightFormat format) {
  if (stream_warps(rows, format) == 8) {
    return 1;
  }
  if (rows >= (format == WeightFormat::bf16 ? 2 : 4) * tile_size) {
    return 2;
  }
  // On sm_80, unpacking INT4 takes more registers than a fourth block would leave.
  return rows == tile_size && format != WeightFormat::bf16 && format != WeightFormat::int4 ? 4 : 3;
}

template <class Format, int BlockRows>
class StreamedProduct {
 public:
  static constexpr int warps = stream_warps(BlockRows, Format::format);

  GPU_FUNCTION explicit StreamedProduct(const LinearArguments& arguments)
      : arguments_(arguments), part_(arguments, block()) {}

  GPU_FUNCTION void run() {
    if (part_.rows() == 0) {
      return;
    }
    const int first = part_.first_group();
    const int end = part_.end_group();
    GPU_UNROLL
    for (int index = 0; index < lane_columns; ++index) {
      weight_starts_[index] = opaque(
          Format::start(part_.weight(), part_.weight_row(lane_column(index)), tile::first_piece()));
    }
    const int prefetched = warp_index() * stream_warp_rows + lane_index() % stream_warp_rows;
    prefetch_start_ = opaque(part_.weight_row(prefetched) * (is_coded(Format::format)
                                                                 ? 2 * part_.weight().coded_groups()
                                                                 : part_.weight().groups));
    GPU_UNROLL
    for (int index = 0; index < stage_groups; ++index) {
      load_weights(index, smaller(first + index, end - 1));
    }
    GPU_NO_UNROLL
    for (int group = first + stage_groups; group < first + prefetch_groups; group += stage_groups) {
      prefetch(group, end);
    }
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      input_starts_[pass] = opaque(part_.input_start(fetched_row(pass)) +
                                   Format::place(fetched_quarter(), fetched_slab()));
    }
    start_fetch(first, end, 0);
    int turn = 0;
    GPU_NO_UNROLL
    for (int group = first; group < end; group += stage_groups, turn ^= 1) {
      copies_.finish();
      barrier();  // This stage is filled, and nobody still reads the other.
      if (group + stage_groups < end) {
        start_fetch(group + stage_groups, end, turn ^ 1);
      }
      prefetch(group + prefetch_groups, end);
      GPU_UNROLL
      for (int index = 0; index < stage_groups; ++index) {
        if (index == 0 || group + index < end) {
          multiply(index, turn, group + index + stage_groups, end);
        }
      }
    }
    // The part is worked out anew, since the loop has no registers to keep it in.
    store(Part(arguments_, block()));
  }

 private:
  using Part = LinearPart<tile::rows>;

  GPU_FUNCTION static LinearBlock block() { return {BlockRows, warps * stream_warp_rows}; }

  static constexpr int row_tiles = BlockRows / tile_size;
  static constexpr int weight_tiles = stream_warp_rows / tile_size;
  static constexpr int lane_parts = tile::rows * tile::pieces;
  static constexpr int lane_columns = weight_tiles * tile::rows;

  /// Where operands are large, registers have room for the weights of only one group.
  static constexpr int stage_groups = tile::pieces > 1
                                          ? 1
                                          : stream_stage_groups(BlockRows, Format::format);

  /// With WMMA's operands, the largest block has no room for weights in flight beside those in use.
  static constexpr bool loads_late =
      tile::flavour == Tiles::wmma && row_tiles == 8 && Format::format == WeightFormat::bf16;

  /// The tiles of rows from here on are behind a branch. bf16 weights leave fewer registers.
  static constexpr int branch_tile = Format::format == WeightFormat::bf16 && row_tiles == 4 ? 2 : 4;

  /// The cache is asked for each row's weights this far ahead, which is three of its lines.
  static constexpr int prefetch_groups = 3 * 128 / group_bytes(Format::format);

  // In each pass of a fetch, eight threads take a group of one row.
  static constexpr int row_threads = 2 * slab_row_pieces;
  static constexpr int pass_rows = warps * lanes / row_threads;
  static constexpr int passes = (BlockRows + pass_rows - 1) / pass_rows;

  // A stage has two slabs for each group.
  static constexpr int slab_pieces = BlockRows * slab_row_pieces;
  static constexpr int stage_pieces = 2 * stage_groups * slab_pieces;

  GPU_FUNCTION static int fetched_row(int pass) {
    return (pass * pass_rows + thread_index() / row_threads) % BlockRows;
  }

  GPU_FUNCTION static int fetched_quarter() { return thread_index() % slab_row_pieces; }
  GPU_FUNCTION static int fetched_slab() { return thread_index() / slab_row_pieces % 2; }

  /// A lane's weight rows are adjacent columns of the block, so that their outputs are one store.
  /// In a GLU its first tile has gates, and its second has their ups.
  GPU_FUNCTION static int lane_column(int index) {
    return warp_index() * stream_warp_rows + tile::row(0) * lane_columns + index;
  }

  GPU_FUNCTION void load_weights(int slot, int group) {
    GPU_UNROLL
    for (int index = 0; index < weight_tiles * lane_parts; ++index) {
      packed_[slot][index] = Format::load(
          part_.weight(), weight_starts_[index / tile::pieces] + index % tile::pieces, group);
    }
  }

  /// Asks the cache for a later stage of the warp's rows, which takes no registers.
  GPU_FUNCTION void prefetch(int group, int end) const {
    constexpr int bytes = group_bytes(Format::format);
    GPU_UNROLL
    for (int index = 0; index < stage_groups; index += 128 / bytes) {
      if (group + index < end) {
        prefetch_line(part_.weight().values + std::size_t{prefetch_start_ + group + index} * bytes);
      }
    }
  }

  /// The pieces are put in the order in which the format unpacks its own.
  GPU_FUNCTION void start_fetch(int group, int end, int turn) {
    GPU_UNROLL
    for (int slot = 0; slot < stage_groups * passes; ++slot) {
      const int index = slot / passes;
      const int pass = slot % passes;
      const Staged rows(turn * stage_pieces,
                        2 * index * slab_pieces + pass * pass_rows * slab_row_pieces);
      copies_.start(
          slot, &rows[fetched_slab() * slab_pieces + slab_index(fetched_row(0), fetched_quarter())],
          part_.input(input_starts_[pass], smaller(group + index, end - 1)));
    }
  }

  /// Once a slot's weights are all unpacked, it starts to load the group `next`. Past the end it
  /// loads the last again, since around a branch the compiler would need the registers twice.
  GPU_FUNCTION void multiply(int slot, int turn, int next, int end) {
    GPU_UNROLL
    for (int slab = 0; slab < 2; ++slab) {
      tile::Operand weights[weight_tiles];
      GPU_UNROLL
      for (int index = 0; index < weight_tiles * lane_parts; ++index) {
        weights[index / lane_parts].parts[index % lane_parts / tile::pieces][index % tile::pieces] =
            Format::unpack(packed_[slot][index]).pieces[slab];
      }
      if (slab == 1 && !loads_late) {
        scheduling_fence();
        load_weights(slot, smaller(next, end - 1));
      }
      const Staged rows(turn * stage_pieces, (2 * slot + slab) * slab_pieces);
      GPU_UNROLL
      for (int row_tile = 0; row_tile < row_tiles; ++row_tile) {
        // Besides saving work, the branch keeps NVIDIA's assembler from loading all inputs at once.
        if (tile::flavour == Tiles::mma && row_tile == branch_tile &&
            part_.rows() <= row_tile * tile_size) {
          break;
        }
        const tile::Operand inputs = tile::load(rows, row_tile * tile_size);
        GPU_UNROLL
        for (int weight_tile = 0; weight_tile < weight_tiles; ++weight_tile) {
          tile::multiply(sums_[row_tile][weight_tile], weights[weight_tile], inputs);
        }
        tile::limit_loads_in_flight<2>(row_tile);
      }
    }
    if constexpr (loads_late) {
      load_weights(slot, smaller(next, end - 1));
    }
  }

  GPU_FUNCTION void store(const Part& part) const {
    Affine affines[lane_columns];
    GPU_UNROLL
    for (int index = 0; index < lane_columns; ++index) {
      affines[index] = part.affine(lane_column(index));
    }
    store_tiles_from<0>(part, affines);
  }

  /// A loop over the tiles would be too long for Clang to unroll, and the sums would go to memory.
  template <int RowTile>
  GPU_FUNCTION void store_tiles_from(const Part& part,
                                     const Affine (&affines)[lane_columns]) const {
    std::size_t starts[tile::span];
    float values[tile::span][lane_columns];
    GPU_UNROLL
    for (int held = 0; held < tile::span; ++held) {
      starts[held] = part.output_start(RowTile * tile_size + tile::column(held));
      GPU_UNROLL
      for (int index = 0; index < lane_columns; ++index) {
        values[held][index] =
            affines[index](sums_[RowTile][index / tile::rows].values[index % tile::rows][held]);
      }
      if (RowTile * tile_size + tile::column(held) < part.rows()) {
        part.add_earlier(starts[held], lane_column(0), values[held]);
      }
    }
    GPU_UNROLL
    for (int held = 0; held < tile::span; ++held) {
      if (RowTile * tile_size + tile::column(held) < part.rows()) {
        store_row(part, starts[held], values[held]);
      }
    }
    if constexpr (RowTile + 1 < row_tiles) {
      store_tiles_from<RowTile + 1>(part, affines);
    }
  }

  GPU_FUNCTION static void store_row(const Part& part, std::size_t start,
                                     const float (&values)[lane_columns]) {
    if (!part.gated()) {
      part.store(start, lane_column(0), values);
      return;
    }
    float activated[tile::rows];
    GPU_UNROLL
    for (int index = 0; index < tile::rows; ++index) {
      activated[index] = activate(part.output().glu, values[index], values[tile::rows + index]);
    }
    part.store(start, lane_column(0), activated);
  }

  const LinearArguments& arguments_;
  const Part part_;
  std::uint32_t input_starts_[passes];
  std::uint32_t weight_starts_[lane_columns];
  std::uint32_t prefetch_start_;  ///< It counts groups from the start of the weight.
  StagedCopies<stage_groups * passes> copies_;
  typename Format::Packed packed_[stage_groups][weight_tiles * lane_parts];
  tile::Sums sums_[row_tiles][weight_tiles] = {};
};

}  // namespace infersweep::kernels::gpu
