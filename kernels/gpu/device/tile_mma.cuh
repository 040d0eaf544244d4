#pragma once

// The tile of tile.cuh on NVIDIA's mma.sync.m16n8k16. Four adjacent lanes share rows g and g + 8.
// The left operand is the instruction's A, and each half of the right one is a B.

namespace infersweep::kernels::gpu::tile {

inline constexpr Tiles flavour = Tiles::mma;
inline constexpr int rows = 2;
inline constexpr int pieces = 1;
inline constexpr int span = 4;
inline constexpr int first_peer = 1;
inline constexpr int last_peer = 2;

using Operand = OperandOf<rows, pieces>;
using Sums = SumsOf<rows, span>;

GPU_FUNCTION int row(int index) {
  return lane_index() / 4 + 8 * index;
}

GPU_FUNCTION int first_piece() {
  return lane_index() % 4;
}

GPU_FUNCTION int column(int index) {
  return 8 * (index / 2) + 2 * (lane_index() % 4) + index % 2;
}

/// Calls `instruction(sums, a, b, step, half)` for both steps along the depth and both halves of
/// the right operand.
template <class Instruction>
GPU_FUNCTION void for_each_instruction(Sums& sums, const Operand& left, const Operand& right,
                                       Instruction instruction) {
  const auto& upper = left.parts[0][0].words;
  const auto& lower = left.parts[1][0].words;
  GPU_UNROLL
  for (int word = 0; word < 4; word += 2) {
    GPU_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto& columns = right.parts[half][0].words;
      float* upper_sums = &sums.values[0][2 * half];
      float* lower_sums = &sums.values[1][2 * half];
      float block[4] = {upper_sums[0], upper_sums[1], lower_sums[0], lower_sums[1]};
      const std::uint32_t a[4] = {upper[word], lower[word], upper[word + 1], lower[word + 1]};
      const std::uint32_t b[2] = {columns[word], columns[word + 1]};
      instruction(block, a, b, word / 2, half);
      upper_sums[0] = block[0];
      upper_sums[1] = block[1];
      lower_sums[0] = block[2];
      lower_sums[1] = block[3];
    }
  }
}

GPU_FUNCTION void multiply(Sums& sums, const Operand& left, const Operand& right) {
  for_each_instruction(sums, left, right,
                       [](auto& block, const auto& a, const auto& b, int /*step*/, int /*half*/) {
                         mma_m16n8k16(block, a, b);
                       });
}

GPU_FUNCTION const Piece& flipped(const Piece* first, int piece, int flip) {
  return first[piece ^ flip];
}

// An A must lie in four adjacent registers that alternate between its two rows. From plain loads
// that takes four moves for each instruction, and ldmatrix does it for nothing.

template <class Pointer>
GPU_FUNCTION Operand load_shared_left(Pointer slab, int first_row) {
  const Pointer start = slab + first_row * slab_row_pieces;
  Operand operand;
  GPU_UNROLL
  for (int word = 0; word < 4; word += 2) {
    const Piece a = ldmatrix_x4(
        &flipped(start, slab_index(lane_index() % tile_size, lane_index() / tile_size), word));
    GPU_UNROLL
    for (int index = 0; index < 4; ++index) {
      operand.parts[index % 2][0].words[word + index / 2] = a.words[index];
    }
  }
  return operand;
}

template <class Pointer>
GPU_FUNCTION Operand load_shared_right(Pointer slab, int first_row) {
  const Pointer start = slab + first_row * slab_row_pieces;
  return {{{ldmatrix_x4(&start[slab_index(lane_index() % 8, lane_index() / 8)])},
           {ldmatrix_x4(&flipped(start + 8 * slab_row_pieces,
                                 slab_index(lane_index() % 8, lane_index() / 8),
                                 slab_index(8, 0) % slab_row_pieces))}}};
}

GPU_FUNCTION Operand load_transposed(const Piece* slab, int half) {
  return {{{ldmatrix_x4_transposed(slab + slab_index(lane_index(), 2 * half))},
           {ldmatrix_x4_transposed(slab + slab_index(lane_index(), 2 * half + 1))}}};
}

template <class Pack = PackAny>
GPU_FUNCTION Operand chain(const Sums& low, const Sums& high) {
  return {{{pack_piece<Pack>(low.values[0], high.values[0])},
           {pack_piece<Pack>(low.values[1], high.values[1])}}};
}

GPU_FUNCTION int chained_row(int half, int at) {
  return piece_values * (at % 8 / 2) + span * half + 2 * (at / 8) + at % 2;
}

}  // namespace infersweep::kernels::gpu::tile
