#pragma once

// The tile of tile.cuh on the FP8 and FP4 matrix instructions, over `coded_depth` values. Operands
// come from load_shared_left and load_shared_right, as if their bytes were bf16: two for FP8, and
// one for FP4. A chip has these for the formats of its GPU_HAS_ macros:
//
//   multiply_fp8(sums, left, right)     the sums are too small by a factor of fp8_gain
//   multiply_fp4<Format>(sums, left, left_scales, right, right_scales)
//
// A row's scales are its bytes for these values. Each lane gives those of the rows that it holds.

#include "gpu/device/tile.cuh"

namespace infersweep::kernels::gpu::tile {

#if defined(GPU_HAS_MMA) && defined(GPU_HAS_FP8)

inline constexpr float fp8_gain = 1;

GPU_FUNCTION void multiply_fp8(Sums& sums, const Operand (&left)[2], const Operand (&right)[2]) {
  GPU_UNROLL
  for (int slab = 0; slab < 2; ++slab) {
    for_each_instruction(sums, left[slab], right[slab],
                         [](auto& block, const auto& a, const auto& b, int /*step*/, int /*half*/) {
                           mma_m16n8k32_fp8(block, a, b);
                         });
  }
}

#ifdef GPU_HAS_NVFP4
template <WeightFormat Format>
GPU_FUNCTION void multiply_fp4(Sums& sums, const Operand& left,
                               const HalfPiece (&left_scales)[rows], const Operand& right,
                               const HalfPiece (&right_scales)[rows]) {
  const auto scales_of = [](const HalfPiece& scales, int step) {
    return Format == WeightFormat::nvfp4 ? scales.words[step] : scales.words[0] >> (16 * step);
  };
  for_each_instruction(sums, left, right,
                       [&](auto& block, const auto& a, const auto& b, int step, int half) {
                         // The first of four lanes gives the scales of A's upper row, and the
                         // second those of its lower.
                         const std::uint32_t upper = scales_of(left_scales[0], step);
                         const std::uint32_t lower = scales_of(left_scales[1], step);
                         mma_m16n8k64_fp4<Format>(block, a, lane_index() % 2 == 0 ? upper : lower,
                                                  b, scales_of(right_scales[half], step));
                       });
}
#endif

#elif defined(GPU_HAS_MFMA) && defined(GPU_HAS_MXFP4)

inline constexpr float fp8_gain = 1;

GPU_FUNCTION void multiply_fp8(Sums& sums, const Operand (&left)[2], const Operand (&right)[2]) {
  mfma_16x16x128_fp8(sums.values[0], {right[0].parts[0][0], right[1].parts[0][0]},
                     {left[0].parts[0][0], left[1].parts[0][0]});
}

template <WeightFormat Format>
GPU_FUNCTION void multiply_fp4(Sums& sums, const Operand& left,
                               const HalfPiece (&left_scales)[rows], const Operand& right,
                               const HalfPiece (&right_scales)[rows]) {
  static_assert(Format == WeightFormat::mxfp4);
  const int shift = 8 * first_piece();  // A piece is one group.
  mfma_16x16x128_mxfp4(sums.values[0], right.parts[0][0], right_scales[0].words[0] >> shift,
                       left.parts[0][0], left_scales[0].words[0] >> shift);
}

#elif defined(GPU_HAS_MFMA) && defined(GPU_HAS_FP8)

/// This chip reads the codes as FNUZ, where each is worth half. Its NaN is the code of minus zero,
/// which no operand holds.
inline constexpr float fp8_gain = 4;

GPU_FUNCTION void multiply_fp8(Sums& sums, const Operand (&left)[2], const Operand (&right)[2]) {
  GPU_UNROLL
  for (int step = 0; step < 4; ++step) {
    const auto& a = right[step / 2].parts[0][0].words;
    const auto& b = left[step / 2].parts[0][0].words;
    const int word = 2 * (step % 2);
    mfma_16x16x32_fnuz(sums.values[0], {a[word], a[word + 1]}, {b[word], b[word + 1]});
  }
}

#endif

}  // namespace infersweep::kernels::gpu::tile
