#pragma once

// The tile of tile.cuh from shuffles and fp32 arithmetic, for 32 or 64 lanes. It is slow. It serves
// chips that we do not know, and is what the other tiles are checked against.

#include "gpu/device/tile_stripes.cuh"

namespace infersweep::kernels::gpu::tile {

inline constexpr Tiles flavour = Tiles::portable;

GPU_FUNCTION float dot(const Operand& left, const Operand& right) {
  float sum = 0;
  GPU_UNROLL
  for (int index = 0; index < 4 * pieces; ++index) {
    const std::uint32_t left_word = left.parts[0][index / 4].words[index % 4];
    const std::uint32_t right_word = right.parts[0][index / 4].words[index % 4];
    sum += low_bf16(left_word) * low_bf16(right_word);
    sum += high_bf16(left_word) * high_bf16(right_word);
  }
  return sum;
}

/// The loops stay rolled, since kernels inline this dozens of times. Registers cannot be indexed,
/// so the sums are rotated past the first.
GPU_FUNCTION void multiply(Sums& sums, const Operand& left, const Operand& right) {
  auto& values = sums.values[0];
  GPU_NO_UNROLL
  for (int first_lane = 0; first_lane < lanes; first_lane += tile_size) {
    const Operand left_run = shuffle(left, first_lane + row(0));
    GPU_NO_UNROLL
    for (int index = 0; index < span; ++index) {
      const float sum = values[0] + dot(left_run, shuffle(right, first_lane + column(index)));
      GPU_UNROLL
      for (int next = 1; next < span; ++next) {
        values[next - 1] = values[next];
      }
      values[span - 1] = sum;
    }
  }
}

}  // namespace infersweep::kernels::gpu::tile
