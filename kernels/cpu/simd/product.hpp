#pragma once

// The register-tiled product of input rows and a panel, which linear layers and attention share.

#include "cpu/kernel_set.hpp"
#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

/// sums[rows][columns] (+)= inputs[rows][steps words] x panel[steps][columns]
struct Product {
  const std::byte* inputs;
  std::size_t input_stride;  ///< Bytes.
  const Int8Group* groups;   ///< int8 only: those of the first row, `input_stride` apart.
  const std::byte* panel;
  std::size_t panel_stride;  ///< Bytes.
  int steps;
  float* sums;
  std::size_t sum_stride;  ///< Floats.
  bool accumulate;

  // Only for scaled_bf16, which always accumulates.
  const float* scales;  ///< [groups][panel_columns]
  int group_steps;
};

enum class Arithmetic {
  bf16,
  scaled_bf16,  ///< Each group of steps is summed alone, and has a scale for each column.
  int8,
};

/// When one tile covers a task nothing is reused, and the panel is streamed this far ahead.
inline constexpr int streaming_distance = 4096;

/// Memory to pull into cache a little at each step, so that fetching overlaps arithmetic. It is an
/// integer because it may run past the end of an allocation, where prefetching is harmless.
struct Lookahead {
  std::uintptr_t address = 0;
  int bytes_per_step = 0;
};

INFERSWEEP_INLINE void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

/// `bytes` is at most one row of a panel.
INFERSWEEP_INLINE void fetch_ahead(std::uintptr_t& address, int bytes) {
  prefetch(address);
  if (bytes > 64) [[unlikely]] {  // Only with few rows, where the multipliers wait anyway.
    prefetch(address + 64);
    if (bytes > 128) {
      prefetch(address + 128);
      prefetch(address + 192);
    }
  }
  address += bytes;
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void start_tile(Floats<S> (&sums)[TileRows][Vectors], const Product& product) {
  INFERSWEEP_UNROLL
  for (int index = 0; index < TileRows * Vectors; ++index) {
    const float* earlier =
        product.sums + index / Vectors * product.sum_stride + index % Vectors * S::lanes;
    sums[index / Vectors][index % Vectors] = product.accumulate ? load<S>(earlier) : Floats<S>{};
  }
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void store_tile(Floats<S> (&sums)[TileRows][Vectors], const Product& product) {
  INFERSWEEP_UNROLL
  for (int index = 0; index < TileRows * Vectors; ++index) {
    store<S>(product.sums + index / Vectors * product.sum_stride + index % Vectors * S::lanes,
             sums[index / Vectors][index % Vectors]);
  }
}

/// One step where bf16 is widened to fp32: the low halves of the words, then the high halves.
template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void widened_step(Floats<S> (&sums)[TileRows][Vectors], const std::byte* inputs,
                                    std::size_t input_stride, const std::byte* panel) {
  using Words = typename S::Words;
  INFERSWEEP_UNROLL
  for (int half = 0; half < 2; ++half) {
    Floats<S> weights[Vectors];
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      const auto words = load_as<Words>(panel + vector * sizeof(Words));
      weights[vector] = reinterpret_cast<Floats<S>>(half == 0 ? words << 16 : words & 0xFFFF0000);
    }
    INFERSWEEP_UNROLL
    for (int row = 0; row < TileRows; ++row) {
      const auto input = splat<S>(load_as<float>(inputs + row * input_stride + half * 4));
      INFERSWEEP_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) {
        sums[row][vector] = S::fma(weights[vector], input, sums[row][vector]);
      }
    }
    // Stops the compiler from keeping the words for the second half, which would spill sums.
    asm("" : "+r"(panel));
  }
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void native_step(Floats<S> (&sums)[TileRows][Vectors], const std::byte* inputs,
                                   std::size_t input_stride, const std::byte* panel) {
  using Words = typename S::Words;
  Words weights[Vectors];
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    weights[vector] = load_as<Words>(panel + vector * sizeof(Words));
  }
  INFERSWEEP_UNROLL
  for (int row = 0; row < TileRows; ++row) {
    const auto pair = load_as<std::uint32_t>(inputs + row * input_stride);
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      sums[row][vector] = S::dot_bf16(sums[row][vector], weights[vector], pair);
    }
  }
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void bf16_steps(Floats<S> (&sums)[TileRows][Vectors], Product& product, int steps,
                                  Lookahead& ahead) {
  do {
    fetch_ahead(ahead.address, ahead.bytes_per_step);
    if constexpr (multiplies_bf16<S>) {
      native_step<S>(sums, product.inputs, product.input_stride, product.panel);
    } else {
      widened_step<S>(sums, product.inputs, product.input_stride, product.panel);
    }
    product.inputs += 2 * sizeof(typename S::Operand);
    product.panel += product.panel_stride;
  } while (--steps > 0);
}

template <class S, int TileRows, int Vectors>
[[gnu::noinline]] void bf16_tile(const Product& tile, Lookahead& lookahead) {
  Product product = tile;  // Local copies cannot alias the stores below.
  Lookahead ahead = lookahead;
  Floats<S> sums[TileRows][Vectors];
  start_tile<S>(sums, product);
  bf16_steps<S>(sums, product, product.steps, ahead);
  store_tile<S>(sums, product);
  lookahead = ahead;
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
[[gnu::noinline]] void scaled_bf16_tile(const Product& tile, Lookahead& lookahead) {
  Product product = tile;
  Lookahead ahead = lookahead;
  for (int step = 0; step < product.steps; step += product.group_steps) {
    Floats<S> sums[TileRows][Vectors]{};
    bf16_steps<S>(sums, product, product.group_steps, ahead);
    add_scaled_sums<S>(sums, product.sums,
                       [&](int vector) { return load<S>(product.scales + vector * S::lanes); });
    product.scales += panel_columns;
  }
  lookahead = ahead;
}

template <class S, int TileRows, int Vectors>
INFERSWEEP_INLINE void int8_step(typename S::Int8Sums (&sums)[TileRows][Vectors],
                                 const std::byte* inputs, std::size_t input_stride,
                                 const std::byte* panel) {
  using Words = typename S::Words;
  if constexpr (TileRows == 1) {
    // No weight is used twice, and unpacking them all first would spill sums.
    const auto four = load_as<std::uint32_t>(inputs);
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      const auto weights = S::unpack_int8(load_as<Words>(panel + vector * sizeof(Words)));
      sums[0][vector] = S::dot_int8(sums[0][vector], weights, four);
    }
    return;
  }
  decltype(S::unpack_int8(Words{})) weights[Vectors];
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    weights[vector] = S::unpack_int8(load_as<Words>(panel + vector * sizeof(Words)));
  }
  INFERSWEEP_UNROLL
  for (int row = 0; row < TileRows; ++row) {
    const auto four = load_as<std::uint32_t>(inputs + row * input_stride);
    INFERSWEEP_UNROLL
    for (int vector = 0; vector < Vectors; ++vector) {
      sums[row][vector] = S::dot_int8(sums[row][vector], weights[vector], four);
    }
  }
}

/// Sums each group in integers, and adds it, scaled, to totals in floating point.
template <class S, int TileRows, int Vectors>
[[gnu::noinline]] void int8_tile(const Product& tile, Lookahead& lookahead) {
  constexpr int group_steps = int8_input_group / 4;
  const Product product = tile;
  Lookahead ahead = lookahead;
  Floats<S> totals[TileRows][Vectors];
  start_tile<S>(totals, product);
  const std::byte* inputs = product.inputs;
  const std::byte* panel = product.panel;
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
      fetch_ahead(ahead.address, ahead.bytes_per_step);
      int8_step<S>(sums, inputs, product.input_stride, panel);
      inputs += 4;
      panel += panel_row_bytes;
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
  lookahead = ahead;
}

/// Tiles with few rows take more columns, to keep enough independent sums in flight.
template <class S, Arithmetic Kind>
constexpr int tile_vectors(int rows) {
  const int accumulators = Kind == Arithmetic::int8 ? S::int8_accumulators : S::accumulators;
  int vectors = panel_columns / S::lanes;
  while (vectors * rows > accumulators) {
    vectors /= 2;
  }
  return vectors;
}

template <class S, Arithmetic Kind>
constexpr int tile_rows() {
  return Kind == Arithmetic::int8 ? S::int8_tile_rows : S::bf16_tile_rows;
}

/// Covers `columns` with tiles of `Vectors` vectors, and what is left with narrower ones.
template <class S, Arithmetic Kind, int TileRows, int Vectors = tile_vectors<S, Kind>(TileRows)>
void multiply_columns(Product product, int columns, Lookahead& lookahead) {
  for (; columns >= Vectors * S::lanes; columns -= Vectors * S::lanes) {
    if constexpr (Kind == Arithmetic::int8) {
      int8_tile<S, TileRows, Vectors>(product, lookahead);
    } else if constexpr (Kind == Arithmetic::scaled_bf16) {
      scaled_bf16_tile<S, TileRows, Vectors>(product, lookahead);
      product.scales += Vectors * S::lanes;
    } else {
      bf16_tile<S, TileRows, Vectors>(product, lookahead);
    }
    product.panel += Vectors * sizeof(Floats<S>);
    product.sums += Vectors * S::lanes;
  }
  // Only attention has a width that is no whole panel, and it is a multiple of 16.
  if constexpr (Kind == Arithmetic::bf16 && Vectors * S::lanes > 16) {
    if (columns > 0) {
      multiply_columns<S, Kind, TileRows, Vectors / 2>(product, columns, lookahead);
    }
  }
}

template <class S, Arithmetic Kind, int TileRows = tile_rows<S, Kind>()>
void multiply_rows(const Product& product, int rows, int columns, Lookahead& lookahead) {
  if (rows == TileRows) {
    multiply_columns<S, Kind, TileRows>(product, columns, lookahead);
  } else if constexpr (TileRows > 1) {
    multiply_rows<S, Kind, TileRows - 1>(product, rows, columns, lookahead);
  }
}

/// Computes a product, and meanwhile fetches as many bytes as its panel has from `next_panel`,
/// unless that is 0.
template <class S, Arithmetic Kind>
void multiply(Product product, int rows, int columns, std::uintptr_t next_panel) {
  int tiles = (rows + tile_rows<S, Kind>() - 1) / tile_rows<S, Kind>();
  Lookahead lookahead{.address = reinterpret_cast<std::uintptr_t>(product.inputs)};
  if (next_panel != 0) {
    const int tile_bytes = smaller(tile_vectors<S, Kind>(rows / tiles) * S::lanes, columns) * 4;
    lookahead = {.address = next_panel, .bytes_per_step = (tile_bytes + tiles - 1) / tiles};
  }
  // Rows are shared evenly: a last tile of one row would be bound by latency.
  for (; tiles > 0; --tiles) {
    const int count = rows / tiles;
    multiply_rows<S, Kind>(product, count, columns, lookahead);
    rows -= count;
    product.inputs += count * product.input_stride;
    product.sums += count * product.sum_stride;
    if constexpr (Kind == Arithmetic::int8) {
      const std::size_t groups_passed = count * product.input_stride / sizeof(Int8Group);
      product.groups += groups_passed;
    }
  }
}

}  // namespace infersweep::kernels::cpu
