#pragma once

#include <cstdint>

#include "kernels/bf16.hpp"

namespace infersweep::kernels::cpu {

/// The vectors and tiles of the AVX-512 path. They stand apart from its instructions so that the
/// tests can run the same kernels, on models of those instructions, on any processor.
struct Avx512Shape {
  static constexpr int lanes = 16;
  static constexpr int accumulators = 24;
  static constexpr int int8_accumulators = 12;  // As many again hold the scaled totals.
  static constexpr int bf16_tile_rows = 6;
  static constexpr int int8_tile_rows = 6;
  static constexpr int int8_weight_offset = 128;

  using Floats [[gnu::vector_size(64)]] = float;
  using Ints [[gnu::vector_size(64)]] = std::int32_t;
  using Words [[gnu::vector_size(64)]] = std::uint32_t;
  using Halves [[gnu::vector_size(32)]] = std::uint16_t;
  using Bytes [[gnu::vector_size(16)]] = std::uint8_t;
  using Operand = Bf16;
  using Int8Sums = Ints;
};

}  // namespace infersweep::kernels::cpu
