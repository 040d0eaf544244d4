#pragma once

// Products with a panel of codes. A few rows take the codes straight from memory. For
// more, a part of the panel is first unpacked into cache. Either way each group is summed alone and
// then scaled, in the same order, so that a row's result does not depend on which way it took.

#include "cpu/simd/codes.hpp"
#include "cpu/simd/product.hpp"

namespace infersweep::kernels::cpu {

template <class S, WeightFormat Format>
class CodedProduct {
 public:
  static void multiply_panel(const LinearWork& work, const std::byte* inputs, int rows,
                             const std::byte* panel, const LinearScratch& scratch) {
    std::memset(scratch.sums, 0, sizeof(float) * rows * panel_columns);
    const int groups = work.packed.depth / group_size;
    if (rows <= direct_rows) {
      multiply_directly<direct_rows>({.inputs = inputs,
                                      .input_stride = work.operand_stride,
                                      .panel = panel,
                                      .sums = scratch.sums},
                                     rows, groups);
      return;
    }
    constexpr int pass_groups = pass_features / group_size;
    for (int first = 0; first < groups; first += pass_groups) {
      const int count = smaller(pass_groups, groups - first);
      unpack(panel + first * group_bytes, count, scratch);
      const Product product{.inputs = inputs + first * group_size * sizeof(typename S::Operand),
                            .input_stride = work.operand_stride,
                            .panel = scratch.panel,
                            .panel_stride = panel_row_bytes,
                            .steps = count * group_size / 2,
                            .sums = scratch.sums,
                            .sum_stride = panel_columns,
                            .scales = scratch.scales,
                            .group_steps = group_size / 2};
      const std::byte* next = panel + (first + count) * group_bytes;
      Lookahead lookahead = lookahead_to<S, Arithmetic::scaled_bf16>(next, product.steps, rows);
      multiply<S, Arithmetic::scaled_bf16>(product, rows, panel_columns, lookahead);
    }
  }

 private:
  using Words = typename S::Words;

  static constexpr int pairs = pairs_per_word<Format>;
  static constexpr int group_size = scale_group(Format);
  static constexpr int group_words = group_size / (2 * pairs);
  static constexpr std::size_t group_bytes = coded_group_bytes(Format);

  // Between them these make up for the smallness of tiny_fp8_values. Powers of two change no
  // rounding, and leave room for inputs from 2^-70 to 2^40.
  static constexpr bool has_tiny_weights = Format == WeightFormat::fp8 && !multiplies_bf16<S>;
  static constexpr float input_factor = 0x1p80F;
  static constexpr float sum_factor = 0x1p40F;

  /// A third of the registers is left for unpacking.
  static constexpr int direct_sums = S::accumulators * 2 / 3;
  static constexpr int direct_rows = direct_sums / 4;

  static void unpack(const std::byte* codes, int groups, const LinearScratch& scratch) {
    std::byte* target = scratch.panel;
    for (int group = 0; group < groups; ++group, codes += group_bytes) {
      for (int word = 0; word < group_words; ++word, target += pairs * panel_row_bytes) {
        for (std::size_t at = 0; at < panel_row_bytes; at += sizeof(Words)) {
          const auto words = load_as<Words>(codes + word * panel_row_bytes + at);
          INFERSWEEP_UNROLL
          for (int pair = 0; pair < pairs; ++pair) {
            const Words values = code_pairs<S, Format>(words, pair);
            std::memcpy(target + pair * panel_row_bytes + at, &values, sizeof values);
          }
        }
      }
      for (int column = 0; column < panel_columns; column += S::lanes) {
        store<S>(scratch.scales + group * panel_columns + column,
                 group_scales<S, Format>(codes + group_words * panel_row_bytes, column));
      }
    }
  }

  template <int TileRows>
  static void multiply_directly(const Product& product, int rows, int groups) {
    if (rows == TileRows) {
      constexpr int vectors = TileRows == 1 && S::lanes == 8 ? 8 : 4;
      for (int column = 0; column < panel_columns; column += vectors * S::lanes) {
        direct_tile<TileRows, vectors>(product, groups, column);
      }
    } else if constexpr (TileRows > 1) {
      multiply_directly<TileRows - 1>(product, rows, groups);
    }
  }

  /// Adds one word's features to one vector of each row's sums.
  template <int TileRows, int Vectors>
  INFERSWEEP_INLINE static void add_word(Floats<S> (&sums)[TileRows][Vectors], int vector,
                                         Words words, const std::byte* inputs,
                                         std::size_t input_stride) {
    constexpr int steps = multiplies_bf16<S> ? pairs : 2 * pairs;
    INFERSWEEP_UNROLL
    for (int step = 0; step < steps; ++step) {
      INFERSWEEP_UNROLL
      for (int row = 0; row < TileRows; ++row) {
        const std::byte* input = inputs + row * input_stride + 4 * step;
        Floats<S>& sum = sums[row][vector];
        if constexpr (multiplies_bf16<S>) {
          sum = S::dot_bf16(sum, code_pairs<S, Format>(words, step), load_as<std::uint32_t>(input));
        } else if constexpr (has_tiny_weights) {
          sum = S::fma(tiny_fp8_values<S>(words, 2 * (step % 2) + step / 2),
                       splat<S>(load_as<float>(input)) * input_factor, sum);
        } else {
          const int shift = 16 * (step % 2) + step / 2 * code_bits<Format>;
          sum =
              S::fma(code_values<S, Format>(words >> shift), splat<S>(load_as<float>(input)), sum);
        }
      }
    }
  }

  template <int TileRows, int Vectors>
  [[gnu::noinline]] static void direct_tile(const Product& tile, int groups, int column) {
    const Product product = tile;
    const std::byte* inputs = product.inputs;
    const std::byte* codes = product.panel;
    for (int group = 0; group < groups; ++group) {
      Floats<S> sums[TileRows][Vectors]{};
      _Pragma("GCC unroll 1") for (int word = 0; word < group_words; ++word) {
        prefetch_lines(reinterpret_cast<std::uintptr_t>(codes) + streaming_distance,
                       panel_row_bytes);
        INFERSWEEP_UNROLL
        for (int vector = 0; vector < Vectors; ++vector) {
          add_word(sums, vector, load_as<Words>(codes + 4 * column + vector * sizeof(Words)),
                   inputs, product.input_stride);
        }
        codes += panel_row_bytes;
        inputs += 2 * pairs * sizeof(typename S::Operand);
      }
      constexpr int scale_bytes = group_bytes - group_words * panel_row_bytes;
      prefetch_lines(reinterpret_cast<std::uintptr_t>(codes) + streaming_distance, scale_bytes);
      add_scaled_sums<S>(sums, product.sums + column, [&](int vector) {
        const Floats<S> scales = group_scales<S, Format>(codes, column + vector * S::lanes);
        return has_tiny_weights ? scales * sum_factor : scales;
      });
      codes += scale_bytes;
    }
  }
};

}  // namespace infersweep::kernels::cpu
