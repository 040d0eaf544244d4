#pragma once

// How the warps of a gemm_block share out its product and its fetches.

#include "gpu/device/linear.cuh"
#include "gpu/device/tile.cuh"

namespace infersweep::kernels::gpu {

/// In each pass of a fetch, a thread takes one piece of each slab, of the input and the weights.
struct GemmFetch {
  static constexpr int pass_rows = tile_block_warps * lanes / slab_row_pieces;
  static constexpr int passes = gemm_block.rows / pass_rows;
  static_assert(gemm_block.rows == gemm_block.weight_rows);

  GPU_FUNCTION static int row(int pass) {
    return pass * pass_rows + thread_index() / slab_row_pieces;
  }
  GPU_FUNCTION static int piece() { return thread_index() % slab_row_pieces; }
};

/// A warp makes 64 rows by 32 columns: for a GLU, one tile of gates and one of ups.
class GemmSums {
 public:
  /// A lane's sums are for runs of this many adjacent columns, each of which is one store.
  static constexpr int run = 4;
  using Part = LinearPart<run>;

  static constexpr int row_tiles = 4;
  static constexpr int weight_tiles = 2;

  /// Within the block.
  GPU_FUNCTION static int first_row(int row_tile) {
    return (warp_index() / warps_across * row_tiles + row_tile) * tile_size;
  }
  GPU_FUNCTION static int first_column(int weight_tile) {
    return (warp_index() % warps_across * weight_tiles + weight_tile) * tile_size;
  }

  /// Returns the column of the block that a row of the staged weights must hold.
  GPU_FUNCTION static int staged_column(int row) {
    return row / slab_depth * slab_depth + tile::chained_row(row / tile_size % 2, row % tile_size);
  }

  GPU_FUNCTION tile::Sums& at(int row_tile, int weight_tile) {
    return sums_[row_tile][weight_tile];
  }

  /// `row_scale(row)` multiplies each row of the block.
  template <class RowScale>
  GPU_FUNCTION void store(const Part& part, RowScale row_scale) {
    GPU_UNROLL
    for (int first = 0; first < tile::span; first += run) {
      const int column =
          staged_column(first_column(0) + tile::column(0)) + tile::chained_step(0, first);
      Affine affines[weight_tiles * run];
      GPU_UNROLL
      for (int index = 0; index < weight_tiles * run; ++index) {
        affines[index] = part.affine(column + index);
      }
      GPU_UNROLL
      for (int held = 0; held < row_tiles * tile::rows; ++held) {
        const int row = first_row(held / tile::rows) + tile::row(held % tile::rows);
        if (row >= part.rows()) {
          continue;
        }
        const float scale = row_scale(row);
        float values[weight_tiles][run];
        GPU_UNROLL
        for (int index = 0; index < weight_tiles * run; ++index) {
          const tile::Sums& sums = sums_[held / tile::rows][index / run];
          values[index / run][index % run] =
              affines[index](scale * sums.values[held % tile::rows][first + index % run]);
        }
        store_runs(part, part.output_start(row), column, values);
      }
    }
  }

 private:
  static constexpr int warps_across = gemm_block.weight_rows / (weight_tiles * tile_size);
  static_assert(tile_block_warps / warps_across * row_tiles * tile_size == gemm_block.rows);

  GPU_FUNCTION static void store_runs(const Part& part, std::size_t start, int column,
                                      float (&values)[weight_tiles][run]) {
    if (part.gated()) {
      GPU_UNROLL
      for (int index = 0; index < run; ++index) {
        values[0][index] = activate(part.output().glu, values[0][index], values[1][index]);
      }
      part.store(start, column, values[0]);
      return;
    }
    part.add_earlier(start, column, values[0]);
    part.add_earlier(start, column + run, values[1]);
    part.store(start, column, values[0]);
    part.store(start, column + run, values[1]);
  }

  tile::Sums sums_[row_tiles][weight_tiles] = {};
};

}  // namespace infersweep::kernels::gpu
