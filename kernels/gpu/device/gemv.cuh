#pragma once

// A linear layer on a few rows, where reading the weights is all the cost. They go straight from
// memory to the tiles. A block takes few weight rows, so that even a small layer fills the chip,
// and its warps share out the depth. The weights are the left operand, because unpacking can leave
// them in any registers, whereas inputs would first have to be moved into that operand's order.

#include "gpu/device/linear.cuh"
#include "gpu/device/tile.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

template <class Format, int RowTiles, int WeightTiles>
class Gemv {
 public:
  GPU_FUNCTION explicit Gemv(const LinearArguments& arguments)
      : part_(arguments, {RowTiles * tile_size, columns}) {}

  GPU_FUNCTION void run() {
    if (part_.rows() == 0) {
      return;
    }
    GPU_UNROLL
    for (int index = 0; index < RowTiles * tile::rows; ++index) {
      input_starts_[index] =
          part_.input_start(index / tile::rows * tile_size + tile::row(index % tile::rows));
    }
    GPU_UNROLL
    for (int index = 0; index < WeightTiles * tile::rows; ++index) {
      const int column = index / tile::rows * tile_size + tile::row(index % tile::rows);
      weight_starts_[index] =
          Format::start(part_.weight(), part_.weight_row(column), tile::first_piece());
    }
    const int groups = part_.weight().groups;
    for (int group = warp_index() * batch; group < groups; group += tile_block_warps * batch) {
      if (group + batch <= groups) {
        add_groups<batch>(group);
        continue;
      }
      GPU_NO_UNROLL
      for (int rest = group; rest < groups; ++rest) {
        add_groups<1>(rest);
      }
    }
    GPU_UNROLL
    for (int row_tile = 0; row_tile < RowTiles; ++row_tile) {
      if (has_rows(row_tile)) {
        store(row_tile);
      }
    }
  }

 private:
  using Packed = typename Format::Packed;

  static constexpr int columns = WeightTiles * tile_size;
  static constexpr int lane_parts = tile::rows * tile::pieces;

  /// All that a lane loads of one group, but for the inputs of further row tiles.
  struct Group {
    Packed weights[WeightTiles * lane_parts];
    tile::Operand first_inputs[2];
  };

  /// Groups that a warp loads at once: up to 64 registers a lane, which keeps memory busy.
  static constexpr int batch = RowTiles > 1 ? 1 : smaller<int>(256 / sizeof(Group), 4);

  [[nodiscard]] GPU_FUNCTION bool has_rows(int row_tile) const {
    return row_tile == 0 || row_tile * tile_size < part_.rows();
  }

  [[nodiscard]] GPU_FUNCTION tile::Operand load_input(int row_tile, int group, int slab) const {
    tile::Operand operand;
    GPU_UNROLL
    for (int index = 0; index < lane_parts; ++index) {
      const int row = index / tile::pieces;
      const Piece* pieces = part_.input(input_starts_[row_tile * tile::rows + row], group);
      operand.parts[row][index % tile::pieces] =
          pieces[Format::place(tile::first_piece() + index % tile::pieces, slab)];
    }
    return operand;
  }

  template <int Groups>
  GPU_FUNCTION void add_groups(int first) {
    Group groups[Groups];
    GPU_UNROLL
    for (int group = 0; group < Groups; ++group) {
      GPU_UNROLL
      for (int index = 0; index < WeightTiles * lane_parts; ++index) {
        groups[group].weights[index] = Format::load(
            part_.weight(), weight_starts_[index / tile::pieces] + index % tile::pieces,
            first + group);
      }
      groups[group].first_inputs[0] = load_input(0, first + group, 0);
      groups[group].first_inputs[1] = load_input(0, first + group, 1);
    }
    // To save registers, the compiler would put each load off until the one before has been used.
    scheduling_fence();
    GPU_UNROLL
    for (int group = 0; group < Groups; ++group) {
      add_slab(groups[group], first + group, 0);
      add_slab(groups[group], first + group, 1);
    }
  }

  GPU_FUNCTION void add_slab(const Group& loaded, int group, int slab) {
    tile::Operand weights[WeightTiles];
    GPU_UNROLL
    for (int index = 0; index < WeightTiles * lane_parts; ++index) {
      weights[index / lane_parts].parts[index % lane_parts / tile::pieces][index % tile::pieces] =
          Format::unpack(loaded.weights[index]).pieces[slab];
    }
    GPU_UNROLL
    for (int row_tile = 0; row_tile < RowTiles; ++row_tile) {
      if (!has_rows(row_tile)) {
        continue;
      }
      const tile::Operand input =
          row_tile == 0 ? loaded.first_inputs[slab] : load_input(row_tile, group, slab);
      GPU_UNROLL
      for (int weight_tile = 0; weight_tile < WeightTiles; ++weight_tile) {
        tile::multiply(sums_[row_tile][weight_tile], weights[weight_tile], input);
      }
    }
  }

  GPU_FUNCTION void store(int row_tile) {
    auto& shares = shared<GemvShared>()->sums;
    if (row_tile > 0) {
      barrier();  // The previous tile's shares are still being read.
    }
    GPU_UNROLL
    for (int weight_tile = 0; weight_tile < WeightTiles; ++weight_tile) {
      tile::for_each_sum([&](int row, int column) {
        shares[warp_index()][tile::column(column)][weight_tile * tile_size + tile::row(row)] =
            sums_[row_tile][weight_tile].values[row][column];
      });
    }
    barrier();

    for (int at = thread_index(); at < tile_size * columns; at += tile_block_warps * lanes) {
      const int row = at / columns;
      const int column = at % columns;
      const int block_row = row_tile * tile_size + row;
      if (part_.is_up(column) || block_row >= part_.rows()) {
        continue;
      }
      const auto value_of = [&](int summed) {
        float sum = 0;
        GPU_UNROLL
        for (const auto& share : shares) {
          sum += share[row][summed];
        }
        return part_.affine(summed)(sum);
      };
      const std::size_t start = part_.output_start(block_row);
      float value[1] = {value_of(column)};
      if (part_.gated()) {
        value[0] = activate(part_.output().glu, value[0], value_of(column + columns / 2));
      }
      part_.add_earlier(start, column, value);
      part_.store(start, column, value);
    }
  }

  const LinearPart<columns / 2> part_;
  std::uint32_t input_starts_[RowTiles * tile::rows];
  std::uint32_t weight_starts_[WeightTiles * tile::rows];
  tile::Sums sums_[RowTiles][WeightTiles] = {};
};

template <class Format>
using SlimGemv = Gemv<Format, gemv_block.rows / tile_size, gemv_block.weight_rows / tile_size>;

template <class Format>
using WideGemv =
    Gemv<Format, wide_gemv_block.rows / tile_size, wide_gemv_block.weight_rows / tile_size>;

}  // namespace infersweep::kernels::gpu
