#pragma once

// These tiles multiply int8 weights on a CPU that multiplies int16. The sums are those of
// int8_tile.hpp.

#include "cpu/simd/tile.hpp"

namespace infersweep::kernels::cpu {

/// Returns the low bytes of the words' halves, or the high ones.
template <class S>
INFERSWEEP_INLINE typename S::Words raised_bytes(typename S::Words words, int half) {
  return half == 0 ? S::raise_low_bytes(words) : S::keep_high_bytes(words);
}

/// Each row of a strip becomes two. That pays for itself from about two dozen rows of input on.
template <class S>
void widen_strips(const std::byte* strips, std::size_t bytes, std::byte* widened) {
  using Words = typename S::Words;
  for (std::size_t at = 0; at < bytes; at += strip_row_bytes) {
    INFERSWEEP_UNROLL
    for (std::size_t offset = 0; offset < 2 * strip_row_bytes; offset += sizeof(Words)) {
      const auto words = load_as<Words>(strips + at + offset % strip_row_bytes);
      const Words raised = raised_bytes<S>(words, offset < strip_row_bytes ? 0 : 1);
      std::memcpy(widened + 2 * at + offset, &raised, sizeof raised);
    }
  }
}

template <class S, bool IsWidened, bool IsFirst, int TileRows, int Vectors>
INFERSWEEP_INLINE void int16_step(typename S::Ints (&sums)[TileRows][Vectors], Product& product,
                                  const RowOffsets<TileRows>& rows, Lookahead& ahead) {
  using Words = typename S::Words;
  // With one row no weight is used twice, and unpacking them all first would spill sums.
  constexpr int together = TileRows == 1 ? 1 : Vectors;
  fetch_ahead(ahead);
  INFERSWEEP_UNROLL
  for (int half = 0; half < 2; ++half) {
    INFERSWEEP_UNROLL
    for (int first = 0; first < Vectors; first += together) {
      Words weights[together];
      INFERSWEEP_UNROLL
      for (int vector = 0; vector < together; ++vector) {
        const std::byte* words = columns_at<S>(product, first + vector);
        weights[vector] = IsWidened ? load_as<Words>(words + half * strip_row_bytes)
                                    : raised_bytes<S>(load_as<Words>(words), half);
      }
      INFERSWEEP_UNROLL
      for (int row = 0; row < TileRows; ++row) {
        const Words pair = Words{} + load_as<std::uint32_t>(rows.input(product, row));
        INFERSWEEP_UNROLL
        for (int vector = 0; vector < together; ++vector) {
          auto& sum = sums[row][first + vector];
          sum = IsFirst && half == 0 ? S::multiply_int16(weights[vector], pair)
                                     : S::dot_int16(sum, weights[vector], pair);
        }
      }
    }
    pass_input(product);
    asm("" : "+r"(product.panel));  // Or GCC keeps the words for the second half, and spills.
  }
  product.panel += (IsWidened ? 2 : 1) * strip_row_bytes;
}

template <class S, bool IsWidened, int TileRows, int Vectors>
INFERSWEEP_INLINE void int16_tile(Product product, Lookahead& ahead) {
  constexpr int group_steps = int8_input_group / 4;
  Floats<S> totals[TileRows][Vectors];
  start_tile<S>(totals, product);
  const RowOffsets<TileRows> rows(product.input_stride);
  const std::size_t group_stride = product.input_stride / sizeof(Int8Group);
  for (int steps = product.steps; steps > 0; steps -= group_steps, ++product.groups) {
    asm("" : "+m"(totals));  // They stay in L1, which leaves the registers to the integers.
    typename S::Ints sums[TileRows][Vectors];
    int16_step<S, IsWidened, true>(sums, product, rows, ahead);
    _Pragma("GCC unroll 3") for (int step = 1; step < group_steps; ++step) {
      int16_step<S, IsWidened, false>(sums, product, rows, ahead);
    }
    INFERSWEEP_UNROLL
    for (int index = 0; index < TileRows * Vectors; ++index) {
      const int row = index / Vectors;
      Floats<S>& total = totals[row][index % Vectors];
      total = S::fma(__builtin_convertvector(sums[row][index % Vectors], Floats<S>),
                     splat<S>(product.groups[row * group_stride].scale), total);
    }
  }
  store_tile<S>(totals, product);
}

}  // namespace infersweep::kernels::cpu
