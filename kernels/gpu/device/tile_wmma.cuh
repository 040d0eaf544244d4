#pragma once

// The tile of tile.cuh on RDNA3's WMMA, with 32 lanes. Lanes l and l + 16 must hold the same whole
// row of each operand. The instruction leaves a lane with one column of D and every other row, so
// the right operand is its A and the left one its B.

namespace infersweep::kernels::gpu::tile {

inline constexpr Tiles flavour = Tiles::wmma;
inline constexpr int rows = 1;
inline constexpr int pieces = slab_row_pieces;
inline constexpr int span = 8;
inline constexpr int first_peer = tile_size;
inline constexpr int last_peer = tile_size;

using Operand = OperandOf<rows, pieces>;
using Sums = SumsOf<rows, span>;

GPU_FUNCTION int row(int /*index*/) {
  return lane_index() % tile_size;
}

GPU_FUNCTION int first_piece() {
  return 0;
}

GPU_FUNCTION int column(int index) {
  return 2 * index + lane_index() / tile_size;
}

GPU_FUNCTION void multiply(Sums& sums, const Operand& left, const Operand& right) {
  const auto& a = right.parts[0];
  const auto& b = left.parts[0];
  wmma_16x16x16(sums.values[0], {a[0], a[1]}, {b[0], b[1]});
  wmma_16x16x16(sums.values[0], {a[2], a[3]}, {b[2], b[3]});
}

/// Word by word, which keeps both in registers.
GPU_FUNCTION Piece by_half_of_warp(const Piece& for_lower, const Piece& for_upper) {
  Piece piece;
  GPU_UNROLL
  for (int word = 0; word < 4; ++word) {
    const std::uint32_t lower = for_lower.words[word];
    const std::uint32_t upper = for_upper.words[word];
    piece.words[word] = lane_index() < tile_size ? lower : upper;
  }
  return piece;
}

/// Each half of the warp keeps half of the depth.
struct Compact {
  Piece parts[2];
};

GPU_FUNCTION Compact compact(const Operand& operand) {
  const auto& parts = operand.parts[0];
  return {{by_half_of_warp(parts[0], parts[2]), by_half_of_warp(parts[1], parts[3])}};
}

GPU_FUNCTION Operand expand(const Compact& own) {
  const Compact other = shuffle_xor(own, tile_size);
  return {{{by_half_of_warp(own.parts[0], other.parts[0]),
            by_half_of_warp(own.parts[1], other.parts[1]),
            by_half_of_warp(other.parts[0], own.parts[0]),
            by_half_of_warp(other.parts[1], own.parts[1])}}};
}

template <class Pack = PackAny>
GPU_FUNCTION Operand chain(const Sums& low, const Sums& high) {
  return expand({{pack_piece<Pack>(&low.values[0][0], &high.values[0][0]),
                  pack_piece<Pack>(&low.values[0][4], &high.values[0][4])}});
}

GPU_FUNCTION int chained_row(int half, int at) {
  return piece_values * (2 * (at % 2) + at / 8) + 4 * half + at / 2 % 4;
}

}  // namespace infersweep::kernels::gpu::tile
