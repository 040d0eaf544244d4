#pragma once

// A linear layer on many rows. A block multiplies one group of the depth out of shared memory while
// it fetches the next into a second stage. Weights are unpacked on their way in.

#include "gpu/device/linear.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/device/tile.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

template <class Format>
class Gemm {
 public:
  GPU_FUNCTION explicit Gemm(const LinearArguments& arguments)
      : weight_(arguments.weight), part_(arguments, gemm_block) {}

  GPU_FUNCTION void run() {
    GemmStage* stages = shared<GemmShared>()->stages;
    start_fetch(0, stages[0]);
    finish_fetch(stages[0]);
    GPU_NO_UNROLL
    for (int group = 0; group < weight_.groups; ++group) {
      barrier();  // This stage is filled, and nobody still reads the other.
      GemmStage& next = stages[(group + 1) % 2];
      // The last group is fetched twice. Around a branch, Clang would move the products away from
      // their loads, and spill.
      start_fetch(smaller(group + 1, weight_.groups - 1), next);
      scheduling_fence();
      multiply(stages[group % 2]);
      finish_fetch(next);
    }
    GPU_UNROLL
    for (int row_tile = 0; row_tile < row_tiles; ++row_tile) {
      store(row_tile);
    }
  }

 private:
  // A warp makes 64 rows by 32 columns: for a SwiGLU, one tile of gates and one of ups.
  static constexpr int row_tiles = 4;
  static constexpr int weight_tiles = 2;
  static constexpr int warps_across = gemm_block.weight_rows / (weight_tiles * tile_size);
  static_assert(tile_block_warps / warps_across * row_tiles * tile_size == gemm_block.rows);

  // In each pass of a fetch, a thread takes one piece of both slabs, of the input and the weights.
  static constexpr int pass_rows = tile_block_warps * lanes / slab_row_pieces;
  static constexpr int passes = gemm_block.rows / pass_rows;
  static_assert(gemm_block.rows == gemm_block.weight_rows);

  GPU_FUNCTION static int fetched_row(int pass) {
    return pass * pass_rows + thread_index() / slab_row_pieces;
  }
  GPU_FUNCTION static int fetched_piece() { return thread_index() % slab_row_pieces; }
  GPU_FUNCTION static int first_row() {
    return warp_index() / warps_across * row_tiles * tile_size;
  }
  GPU_FUNCTION static int first_column() {
    return warp_index() % warps_across * weight_tiles * tile_size;
  }

  GPU_FUNCTION void start_fetch(int group, GemmStage& stage) {
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const int row = fetched_row(pass);
      packed_[pass] = Format::load(weight_, part_.weight_row(row), group, fetched_piece());
      GPU_UNROLL
      for (int slab = 0; slab < 2; ++slab) {
        copies_.start(2 * pass + slab, &stage.input[slab][slab_index(row, fetched_piece())],
                      part_.input(row, group) + slab * slab_row_pieces + fetched_piece());
      }
    }
  }

  GPU_FUNCTION void finish_fetch(GemmStage& stage) {
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const Unpacked unpacked = Format::unpack(packed_[pass]);
      const int at = slab_index(fetched_row(pass), fetched_piece());
      stage.weights[0][at] = unpacked.slabs[0];
      stage.weights[1][at] = unpacked.slabs[1];
    }
    copies_.finish();
  }

  GPU_FUNCTION void multiply(const GemmStage& stage) {
    GPU_UNROLL
    for (int slab = 0; slab < 2; ++slab) {
      const tile::Operand weights[weight_tiles] = {
          tile::load_shared_right(stage.weights[slab], first_column()),
          tile::load_shared_right(stage.weights[slab], first_column() + tile_size)};
      GPU_UNROLL
      for (int row_tile = 0; row_tile < row_tiles; ++row_tile) {
        const tile::Operand input =
            tile::load_shared_left(stage.input[slab], first_row() + row_tile * tile_size);
        tile::multiply(sums_[row_tile][0], input, weights[0]);
        tile::multiply(sums_[row_tile][1], input, weights[1]);
      }
    }
  }

  /// Calls `visit(row, column, first, second)` with this lane's sums in both weight tiles. The
  /// second is `tile_size` columns further on.
  template <class Visit>
  GPU_FUNCTION void for_each_pair(int row_tile, Visit visit) {
    tile::for_each_sum([&](int row, int column) {
      visit(first_row() + row_tile * tile_size + tile::row(row),
            first_column() + tile::column(column), sums_[row_tile][0].values[row][column],
            sums_[row_tile][1].values[row][column]);
    });
  }

  GPU_FUNCTION void store(int row_tile) {
    if (weight_.scales != nullptr || weight_.bias != nullptr) {
      for_each_pair(row_tile, [&](int /*row*/, int column, float& first, float& second) {
        first = part_.affine(column)(first);
        second = part_.affine(column + tile_size)(second);
      });
    }
    if (part_.adds()) {
      for_each_pair(row_tile, [&](int row, int column, float& first, float& second) {
        first += part_.earlier(row, column);
        second += part_.earlier(row, column + tile_size);
      });
    }
    for_each_pair(row_tile, [&](int row, int column, float first, float second) {
      part_.store(row, column, first, second);
      if (!part_.gated()) {
        part_.store(row, column + tile_size, second, 0);
      }
    });
  }

  const WeightView& weight_;
  const LinearPart<tile_size> part_;
  StagedCopies<2 * passes> copies_;
  typename Format::Packed packed_[passes];
  tile::Sums sums_[row_tiles][weight_tiles] = {};
};

}  // namespace infersweep::kernels::gpu
