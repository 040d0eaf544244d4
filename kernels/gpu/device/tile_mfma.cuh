#pragma once

// The tile of tile.cuh on CDNA's MFMA. The instruction leaves a lane with one column of D and four
// of its rows, so the right operand is its A and the left one its B.

#include "gpu/device/tile_stripes.cuh"

namespace infersweep::kernels::gpu::tile {

inline constexpr Tiles flavour = Tiles::mfma;

GPU_FUNCTION void multiply(Sums& sums, const Operand& left, const Operand& right) {
  const auto& a = right.parts[0][0].words;
  const auto& b = left.parts[0][0].words;
#if GPU_HAS_MFMA == 32
  mfma_16x16x32(sums.values[0], a, b);
#else
  mfma_16x16x16(sums.values[0], {a[0], a[1]}, {b[0], b[1]});
  mfma_16x16x16(sums.values[0], {a[2], a[3]}, {b[2], b[3]});
#endif
}

}  // namespace infersweep::kernels::gpu::tile
