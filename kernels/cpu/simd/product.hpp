#pragma once

// The register-tiled product of input rows and a panel, which linear layers and attention share.

#include "cpu/simd/bf16_tile.hpp"
#include "cpu/simd/int16_tile.hpp"
#include "cpu/simd/int8_tile.hpp"

namespace infersweep::kernels::cpu {

enum class Arithmetic {
  bf16,
  scaled_bf16,  ///< Each group of steps is summed alone, and has a scale for each column.
  int8,
  widened_int8,  ///< The panel comes from widen_strips.
};

template <Arithmetic Kind>
inline constexpr bool is_integer = Kind == Arithmetic::int8 || Kind == Arithmetic::widened_int8;

/// Tiles with few rows take more columns, to keep enough independent sums in flight.
template <class S, Arithmetic Kind>
constexpr int tile_vectors(int rows) {
  const int accumulators = is_integer<Kind> ? S::int8_accumulators : S::accumulators;
  int vectors = panel_columns / S::lanes;
  while (vectors * rows > accumulators) {
    vectors /= 2;
  }
  // A product of int16 passes through a further register.
  return is_integer<Kind> && multiplies_int16<S> && rows > 2 ? 2 : vectors;
}

template <class S, Arithmetic Kind>
constexpr int tile_rows() {
  return is_integer<Kind> ? S::int8_tile_rows : S::bf16_tile_rows;
}

/// Covers `columns` with tiles of `Vectors` vectors, and what is left with narrower ones.
template <class S, Arithmetic Kind, int TileRows, int Vectors = tile_vectors<S, Kind>(TileRows)>
[[gnu::noinline]] void multiply_columns(const Product& whole, int row, int column, int columns,
                                        Lookahead& lookahead) {
  // Local copies cannot alias the tiles' stores.
  Product rows = whole;
  Lookahead ahead = lookahead;
  rows.inputs += row * rows.input_stride;
  rows.sums += row * rows.sum_stride;
  if constexpr (is_integer<Kind>) {
    const std::size_t groups_passed = row * rows.input_stride / sizeof(Int8Group);
    rows.groups += groups_passed;
  }
  for (; column + Vectors * S::lanes <= columns; column += Vectors * S::lanes) {
    Product tile = rows;
    tile.panel = columns_at<S>(rows, column / S::lanes);
    tile.sums += column;
    if constexpr (is_integer<Kind> && multiplies_int16<S>) {
      int16_tile<S, Kind == Arithmetic::widened_int8, TileRows, Vectors>(tile, ahead);
    } else if constexpr (Kind == Arithmetic::int8) {
      int8_tile<S, TileRows, Vectors>(tile, ahead);
    } else if constexpr (Kind == Arithmetic::scaled_bf16) {
      tile.scales += column;
      scaled_bf16_tile<S, TileRows, Vectors>(tile, ahead);
    } else {
      bf16_tile<S, TileRows, Vectors>(tile, ahead);
    }
  }
  lookahead.address = ahead.address;
  // Only attention has a width that is no whole panel, and it is a multiple of 16.
  if constexpr (Kind == Arithmetic::bf16 && Vectors * S::lanes > 16) {
    if (column < columns) {
      multiply_columns<S, Kind, TileRows, Vectors / 2>(whole, row, column, columns, lookahead);
    }
  }
}

template <class S, Arithmetic Kind, int TileRows = tile_rows<S, Kind>()>
INFERSWEEP_INLINE void multiply_rows(const Product& product, int row, int rows, int columns,
                                     Lookahead& lookahead) {
  if (rows == TileRows) {
    multiply_columns<S, Kind, TileRows>(product, row, 0, columns, lookahead);
  } else if constexpr (TileRows > 1) {
    multiply_rows<S, Kind, TileRows - 1>(product, row, rows, columns, lookahead);
  }
}

/// Returns how much to fetch at each step, to have fetched as much as the panel holds by the
/// product's end.
template <class S, Arithmetic Kind>
int bytes_per_step(int rows, int columns) {
  const int tiles = (rows + tile_rows<S, Kind>() - 1) / tile_rows<S, Kind>();
  const int tile_bytes = smaller(tile_vectors<S, Kind>(rows / tiles) * S::lanes, columns) * 4;
  return (tile_bytes + tiles - 1) / tiles;
}

/// Returns the lookahead of a product with a weight's panel, which fetches the next panel.
template <class S, Arithmetic Kind>
Lookahead lookahead_to(const std::byte* next, int steps, int rows) {
  const int bytes = bytes_per_step<S, Kind>(rows, panel_columns);
  if (bytes <= 64) {
    return {reinterpret_cast<std::uintptr_t>(next), bytes};
  }
  return even_streams(next, steps * panel_row_bytes / 4, (bytes + 3) / 4);
}

/// Returns a lookahead that has nothing to fetch.
INFERSWEEP_INLINE Lookahead no_lookahead(const void* cached) {
  return {reinterpret_cast<std::uintptr_t>(cached)};
}

template <class S, Arithmetic Kind>
void multiply(const Product& product, int rows, int columns, Lookahead& lookahead) {
  // Rows are shared evenly: a last tile of one row would be bound by latency.
  int row = 0;
  for (int tiles = (rows + tile_rows<S, Kind>() - 1) / tile_rows<S, Kind>(); tiles > 0; --tiles) {
    const int count = (rows - row) / tiles;
    multiply_rows<S, Kind>(product, row, count, columns, lookahead);
    row += count;
  }
}

template <class S, Arithmetic Kind>
void multiply(const Product& product, int rows, int columns) {
  Lookahead lookahead = no_lookahead(product.inputs);
  multiply<S, Kind>(product, rows, columns, lookahead);
}

}  // namespace infersweep::kernels::cpu
