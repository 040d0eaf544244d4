#pragma once

// The layout that the MFMA and portable tiles share. Lane l holds row l % 16. Each stripe of 16
// lanes holds an equal run of the depth, and an equal run of the columns of the sums.

namespace infersweep::kernels::gpu::tile {

inline constexpr int stripes = lanes / tile_size;
inline constexpr int rows = 1;
inline constexpr int pieces = slab_row_pieces / stripes;
inline constexpr int span = tile_size / stripes;
inline constexpr int first_peer = tile_size;
inline constexpr int last_peer = lanes / 2;

using Operand = OperandOf<rows, pieces>;
using Sums = SumsOf<rows, span>;

GPU_FUNCTION int row(int /*index*/) {
  return lane_index() % tile_size;
}

GPU_FUNCTION int first_piece() {
  return lane_index() / tile_size * pieces;
}

GPU_FUNCTION int column(int index) {
  return lane_index() / tile_size * span + index;
}

template <class Pack = PackAny>
GPU_FUNCTION Operand chain(const Sums& low, const Sums& high) {
  Operand operand;
  GPU_UNROLL
  for (int piece = 0; piece < pieces; ++piece) {
    operand.parts[0][piece] =
        pack_piece<Pack>(&low.values[0][4 * piece], &high.values[0][4 * piece]);
  }
  return operand;
}

GPU_FUNCTION int chained_row(int half, int at) {
  return piece_values * (at / 4) + 4 * half + at % 4;
}

}  // namespace infersweep::kernels::gpu::tile
