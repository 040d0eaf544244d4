#pragma once

#include "cpu/simd/tile.hpp"

namespace infersweep::kernels::cpu {

/// The parts of a step where bf16 is widened to fp32. An instruction set may have its own.
template <class S>
struct Widening {
  static void load_half(Floats<S>& weights, const std::byte* address, int half) {
    const auto words = load_as<typename S::Words>(address);
    weights = reinterpret_cast<Floats<S>>(half == 0 ? words << 16 : words & 0xFFFF0000);
  }

  static void broadcast(Floats<S>& input, const std::byte* address) {
    input = splat<S>(load_as<float>(address));
  }

  static void accumulate(Floats<S>& sums, Floats<S> left, Floats<S> right) {
    sums = S::fma(left, right, sums);
  }
};

/// Multiplies the low halves of the words, then the high halves. Whichever of the weights and the
/// inputs are fewer wait in `operands`, while the others pass through its last element.
template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void widened_step(Floats<S> (&sums)[TileRows][Vectors], Product& product,
                                    const RowOffsets<TileRows>& rows,
                                    Floats<S> (&operands)[TileRows + 1]) {
  using Parts = Widening<S>;
  Floats<S>& passing = operands[TileRows];
  INFERSWEEP_UNROLL
  for (int half = 0; half < 2; ++half) {
    INFERSWEEP_UNROLL
    for (int index = 0; index < TileRows * Vectors; ++index) {
      if constexpr (Vectors <= TileRows) {
        const int row = index / Vectors;
        const int vector = index % Vectors;
        if (row == 0) {
          Parts::load_half(operands[vector], columns_at<S>(product, vector), half);
        }
        if (vector == 0) {
          Parts::broadcast(passing, rows.input(product, row));
        }
        Parts::accumulate(sums[row][vector], operands[vector], passing);
      } else {
        const int row = index % TileRows;
        const int vector = index / TileRows;
        if (vector == 0) {
          Parts::broadcast(operands[row], rows.input(product, row));
        }
        if (row == 0) {
          Parts::load_half(passing, columns_at<S>(product, vector), half);
        }
        Parts::accumulate(sums[row][vector], operands[row], passing);
      }
    }
    pass_input(product);
  }
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void native_step(Floats<S> (&sums)[TileRows][Vectors], Product& product,
                                   const RowOffsets<TileRows>& rows) {
  using Words = typename S::Words;
  Words weights[Vectors];
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    weights[vector] = load_words<S>(product, vector);
  }
  INFERSWEEP_UNROLL
  for (int row = 0; row < TileRows; ++row) {
    const auto pair = load_as<std::uint32_t>(rows.input(product, row));
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      sums[row][vector] = S::dot_bf16(sums[row][vector], weights[vector], pair);
    }
  }
  pass_input(product);
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void bf16_steps(Floats<S> (&sums)[TileRows][Vectors], Product& product, int steps,
                                  Lookahead& ahead) {
  const RowOffsets<TileRows> rows(product.input_stride);
  Floats<S> operands[TileRows + 1]{};
  do {
    fetch_ahead(ahead);
    if constexpr (multiplies_bf16<S>) {
      native_step<S>(sums, product, rows);
    } else {
      widened_step<S>(sums, product, rows, operands);
    }
    product.panel += product.panel_stride;
  } while (--steps > 0);
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void bf16_tile(Product product, Lookahead& ahead) {
  Floats<S> sums[TileRows][Vectors];
  start_tile<S>(sums, product);
  bf16_steps<S>(sums, product, product.steps, ahead);
  store_tile<S>(sums, product);
}

/// `totals` has rows of panel_columns. They stay in L1, which leaves the registers to the sums.
template <class S, int TileRows, int Vectors, class Scales>
INFERSWEEP_INLINE void add_scaled_sums(Floats<S> (&sums)[TileRows][Vectors], float* totals,
                                       Scales scales_of) {
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    const Floats<S> scales = scales_of(vector);
    INFERSWEEP_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      float* total = totals + row * panel_columns + vector * S::lanes;
      store<S>(total, S::fma(sums[row][vector], scales, load<S>(total)));
    }
  }
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void scaled_bf16_tile(Product product, Lookahead& ahead) {
  for (int step = 0; step < product.steps; step += product.group_steps) {
    Floats<S> sums[TileRows][Vectors]{};
    bf16_steps<S>(sums, product, product.group_steps, ahead);
    add_scaled_sums<S>(sums, product.sums,
                       [&](int vector) { return load<S>(product.scales + vector * S::lanes); });
    product.scales += panel_columns;
  }
}

}  // namespace infersweep::kernels::cpu
