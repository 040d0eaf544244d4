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
  using Part = LinearPart<tile_size>;

  static constexpr int row_tiles = 4;
  static constexpr int weight_tiles = 2;

  /// Within the block.
  GPU_FUNCTION static int first_row(int row_tile) {
    return (warp_index() / warps_across * row_tiles + row_tile) * tile_size;
  }
  GPU_FUNCTION static int first_column(int weight_tile) {
    return (warp_index() % warps_across * weight_tiles + weight_tile) * tile_size;
  }

  GPU_FUNCTION tile::Sums& at(int row_tile, int weight_tile) {
    return sums_[row_tile][weight_tile];
  }

  /// `row_scale(row)` multiplies each row of the block.
  template <class RowScale>
  GPU_FUNCTION void store(const Part& part, RowScale row_scale) {
    Affine affines[columns];
    GPU_UNROLL
    for (int index = 0; index < columns; ++index) {
      affines[index] = part.affine(column(index));
    }
    GPU_UNROLL
    for (int held = 0; held < row_tiles * tile::rows; ++held) {
      const int row = first_row(held / tile::rows) + tile::row(held % tile::rows);
      if (row >= part.rows()) {
        continue;
      }
      const float scale = row_scale(row);
      float values[columns];
      GPU_UNROLL
      for (int index = 0; index < columns; ++index) {
        const tile::Sums& sums = sums_[held / tile::rows][index / tile::span];
        values[index] = affines[index](scale * sums.values[held % tile::rows][index % tile::span]);
      }
      store_row(part, part.output_start(row), values);
    }
  }

 private:
  static constexpr int warps_across = gemm_block.weight_rows / (weight_tiles * tile_size);
  static_assert(tile_block_warps / warps_across * row_tiles * tile_size == gemm_block.rows);

  /// That a lane holds of each of its rows.
  static constexpr int columns = weight_tiles * tile::span;

  GPU_FUNCTION static int column(int index) {
    return first_column(index / tile::span) + tile::column(index % tile::span);
  }

  GPU_FUNCTION static void store_row(const Part& part, std::size_t start,
                                     float (&values)[columns]) {
    if (part.gated()) {
      GPU_UNROLL
      for (int index = 0; index < tile::span; ++index) {
        part.store(start, column(index),
                   activate(part.output().glu, values[index], values[tile::span + index]));
      }
      return;
    }
    if (part.adds()) {
      GPU_UNROLL
      for (int index = 0; index < columns; ++index) {
        values[index] += part.earlier(start, column(index));
      }
    }
    GPU_UNROLL
    for (int index = 0; index < columns; ++index) {
      part.store(start, column(index), values[index]);
    }
  }

  tile::Sums sums_[row_tiles][weight_tiles] = {};
};

}  // namespace infersweep::kernels::gpu
