#pragma once

// Between bf16 and the FP8, FP4 and INT4 codes, in the order of code_position().

#include "gpu/device/vendor.cuh"
#include "kernels/minifloats.hpp"

namespace infersweep::kernels::gpu {

// A code's bits are put at the low end of a bf16's exponent, where subnormal codes are subnormal
// too. That leaves them too small by these factors.
inline constexpr float fp8_shortfall = 0x1p120F;
inline constexpr float fp4_shortfall = 0x1p126F;

/// `factor` must make up for the shortfall.
GPU_FUNCTION Piece widen_fp8(std::uint32_t low, std::uint32_t high, float factor) {
  Piece piece;
  GPU_UNROLL
  for (int pair = 0; pair < 4; ++pair) {
    const std::uint32_t codes = (pair < 2 ? low : high) << (pair % 2 == 0 ? 8U : 0U);
    piece.words[pair] = scale_pair((codes & 0x80008000U) | (codes >> 4U & 0x07F007F0U), factor);
  }
  return piece;
}

GPU_FUNCTION Piece widen_fp4(std::uint32_t word, float factor) {
  Piece piece;
  GPU_UNROLL
  for (int pair = 0; pair < 4; ++pair) {
    // One product copies a code to where its sign belongs and to where its magnitude does.
    const int shift = 4 * (pair % 2);
    const std::uint32_t codes = (pair < 2 ? word : word >> 8U) & (0x000F000FU << shift);
    piece.words[pair] = scale_pair(codes * (0x1040U >> shift) & 0x81C081C0U, factor);
  }
  return piece;
}

/// The last place of 128 in bf16 is one, so a code in its lowest bits is added to it.
GPU_FUNCTION Piece widen_int4(std::uint32_t word, float factor) {
  Piece piece;
  GPU_UNROLL
  for (int pair = 0; pair < 4; ++pair) {
    piece.words[pair] = shift_and_scale_pair((word >> 4 * pair & 0x000F000FU) | 0x43004300U,
                                             -128 - int4_offset, factor);
  }
  return piece;
}

// Eight values of a cache, by its format.

GPU_FUNCTION Piece widen(const Piece& values) {
  return values;
}

GPU_FUNCTION Piece widen(const HalfPiece& codes) {
  return widen_fp8(codes.words[0], codes.words[1], fp8_shortfall);
}

// In these, `index` counts values.

GPU_FUNCTION float load_cached(const std::byte* start, int index, CacheFormat format) {
  return format == CacheFormat::fp8
             ? e4m3_to_float(static_cast<std::uint8_t>(start[code_position(index, 4)]))
             : to_float(reinterpret_cast<const Bf16*>(start)[index]);
}

GPU_FUNCTION void store_cached(std::byte* start, int index, CacheFormat format, float value) {
  if (format == CacheFormat::fp8) {
    start[code_position(index, 4)] = static_cast<std::byte>(to_e4m3(value));
  } else {
    reinterpret_cast<Bf16*>(start)[index] = round_to_bf16(value);
  }
}

}  // namespace infersweep::kernels::gpu
