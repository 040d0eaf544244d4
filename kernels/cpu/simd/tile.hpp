#pragma once

// A tile is the part of a product whose sums fit in registers. This is what all kinds share.

#include "cpu/kernel_set.hpp"
#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

/// sums[rows][columns] (+)= inputs[rows][steps words] x panel[steps][columns]
struct Product {
  const std::byte* inputs;
  std::size_t input_stride;  ///< It is in bytes.
  /// Only int8 has these. They are the first row's, and rows are `input_stride` apart.
  const Int8Group* groups;
  const std::byte* panel;
  std::size_t panel_stride;  ///< One step is this many bytes from the next.
  /// One strip of columns is this many bytes from the next.
  std::size_t strip_stride = strip_row_bytes;
  int steps;
  float* sums;
  std::size_t sum_stride;  ///< It is in floats.
  bool accumulate;

  // Only scaled_bf16 uses these, and it always accumulates.
  const float* scales;  ///< [groups][panel_columns]
  int group_steps;
};

/// When one tile covers a task nothing is reused, and a coded panel is streamed this far ahead.
inline constexpr int streaming_distance = 4096;

/// Memory to pull into cache a little at each step, so that fetching overlaps arithmetic. It is an
/// integer because it may run past the end of an allocation, where prefetching is harmless.
struct Lookahead {
  std::uintptr_t address = 0;
  int bytes_per_step = 0;  ///< It is at most a cache line.
  bool has_four_streams = false;
  std::uintptr_t other_streams[3] = {};  ///< They lie this far beyond `address`.
};

INFERSWEEP_INLINE Lookahead even_streams(const std::byte* first, std::size_t stride,
                                         int bytes_per_step) {
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  return {address, bytes_per_step, true, {stride, 2 * stride, 3 * stride}};
}

INFERSWEEP_INLINE void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-no-int-to-ptr)
}

INFERSWEEP_INLINE void prefetch_lines(std::uintptr_t address, int bytes) {
  INFERSWEEP_UNROLL
  for (int at = 0; at < bytes; at += 64) {
    prefetch(address + at);
  }
}

INFERSWEEP_INLINE void fetch_ahead(Lookahead& ahead) {
  prefetch(ahead.address);
  // This happens only where the multipliers wait anyway.
  if (ahead.has_four_streams) [[unlikely]] {
    INFERSWEEP_UNROLL
    for (const std::uintptr_t distance : ahead.other_streams) {
      prefetch(ahead.address + distance);
    }
  }
  ahead.address += ahead.bytes_per_step;
}

/// Returns the address of a vector of columns in the panel's present step.
template <class S>
INFERSWEEP_INLINE const std::byte* columns_at(const Product& product, int vector) {
  const int column = vector * S::lanes;
  return product.panel + column / strip_columns * product.strip_stride + column % strip_columns * 4;
}

template <class S>
INFERSWEEP_INLINE typename S::Words load_words(const Product& product, int vector) {
  return load_as<typename S::Words>(columns_at<S>(product, vector));
}

/// Where each row's input lies. Left to itself, GCC adds the stride up anew at each step.
template <int TileRows>
class RowOffsets {
 public:
  INFERSWEEP_INLINE explicit RowOffsets(std::size_t stride) {
    INFERSWEEP_UNROLL
    for (int row = 1; row < TileRows; ++row) {
      std::size_t offset = row * stride;
      asm("" : "+r"(offset));
      offsets_[row] = offset;
    }
  }

  INFERSWEEP_INLINE const std::byte* input(const Product& product, int row) const {
    return product.inputs + offsets_[row];
  }

 private:
  std::size_t offsets_[TileRows]{};
};

/// Moves on by a word. Unless that is hidden from GCC, it gives each row and word a register.
INFERSWEEP_INLINE void pass_input(Product& product) {
  product.inputs += 4;
  asm("" : "+r"(product.inputs));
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

}  // namespace infersweep::kernels::cpu
