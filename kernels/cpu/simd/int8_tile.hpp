#pragma once

#include "cpu/simd/tile.hpp"

namespace infersweep::kernels::cpu {

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void int8_step(typename S::Int8Sums (&sums)[TileRows][Vectors],
                                 const Product& product) {
  using Words = typename S::Words;
  if constexpr (TileRows == 1) {
    // No weight is used twice, and unpacking them all first would spill sums.
    const auto four = load_as<std::uint32_t>(product.inputs);
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      const auto weights = S::unpack_int8(load_words<S>(product, vector));
      sums[0][vector] = S::dot_int8(sums[0][vector], weights, four);
    }
    return;
  }
  decltype(S::unpack_int8(Words{})) weights[Vectors];
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    weights[vector] = S::unpack_int8(load_words<S>(product, vector));
  }
  INFERSWEEP_UNROLL
  for (int row = 0; row < TileRows; ++row) {
    const auto four = load_as<std::uint32_t>(product.inputs + row * product.input_stride);
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      sums[row][vector] = S::dot_int8(sums[row][vector], weights[vector], four);
    }
  }
}

/// Sums each group in integers, and adds it, scaled, to totals in floating point.
template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void int8_tile(Product product, Lookahead& ahead) {
  constexpr int group_steps = int8_input_group / 4;
  Floats<S> totals[TileRows][Vectors];
  start_tile<S>(totals, product);
  const std::size_t group_stride = product.input_stride / sizeof(Int8Group);
  const Int8Group* groups = product.groups;
  int steps = product.steps;
  do {
    typename S::Int8Sums sums[TileRows][Vectors];
    INFERSWEEP_UNROLL
    for (int index = 0; index < TileRows * Vectors; ++index) {
      const int row = index / Vectors;
      sums[row][index % Vectors] = S::start_int8(groups[row * group_stride].correction);
    }
    _Pragma("GCC unroll 2") for (int step = 0; step < group_steps; ++step) {
      fetch_ahead(ahead);
      int8_step<S>(sums, product);
      product.inputs += 4;
      product.panel += strip_row_bytes;
    }
    INFERSWEEP_UNROLL
    for (int index = 0; index < TileRows * Vectors; ++index) {
      const int row = index / Vectors;
      Floats<S>& total = totals[row][index % Vectors];
      total = S::fma(__builtin_convertvector(sums[row][index % Vectors], Floats<S>),
                     splat<S>(groups[row * group_stride].scale), total);
    }
    ++groups;
    steps -= group_steps;
  } while (steps > 0);
  store_tile<S>(totals, product);
}

}  // namespace infersweep::kernels::cpu
