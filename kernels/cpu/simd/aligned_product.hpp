#pragma once

// Products with a panel of 4-bit codes, on a CPU that multiplies int16 at twice the rate of floats.
// Twice an FP4 code's value is an integer, and inputs become integers with a shared power of two.

#include "cpu/simd/codes.hpp"
#include "cpu/simd/tile.hpp"

namespace infersweep::kernels::cpu {

struct AlignedGroup {
  std::int16_t values[aligned_input_group];
  float scale;  ///< It is multiplied by aligned_unit.
};

/// This makes up for codes that are doubled and raised, and for NVFP4's scales, which are read as
/// tiny_fp8_values. Inputs of 2^31 and more then give infinities.
[[gnu::always_inline]] constexpr float aligned_unit(WeightFormat format) {
  if (format == WeightFormat::int4) {
    return 1 / raised_byte;
  }
  return (format == WeightFormat::nvfp4 ? 0x1p119F : 0.5F) / raised_byte;
}

template <class S, WeightFormat Format>
class AlignedProduct {
 public:
  static void multiply_panel(const LinearWork& work, const std::byte* inputs, int rows,
                             const std::byte* panel, const LinearScratch& scratch) {
    std::memset(scratch.sums, 0, sizeof(float) * rows * panel_columns);
    float* sums = scratch.sums;
    for (int passes = (rows + pass_rows - 1) / pass_rows; passes > 0; --passes) {
      const int count = rows / passes;
      (count == 1 ? multiply<true> : multiply<false>)(work, inputs, count, panel, sums);
      rows -= count;
      inputs += count * work.operand_stride;
      sums += count * panel_columns;
    }
  }

 private:
  using Words = typename S::Words;

  static constexpr int pairs = aligned_input_group / 2;
  static constexpr int parts = scale_group(Format) / aligned_input_group;
  static constexpr int part_bytes = 2 * panel_row_bytes;
  static constexpr std::size_t group_bytes = coded_group_bytes(Format);

  /// Their sums and the inputs at hand take half of L1.
  static constexpr int pass_rows = 32;

  /// An AlignedGroup in every lane, so that it is broadcast once for all the columns.
  struct SpreadGroup {
    Words values[pairs];
    Floats<S> scale;
  };

  INFERSWEEP_INLINE static void spread(const std::byte* input, SpreadGroup& group) {
    INFERSWEEP_UNROLL
    for (int index = 0; index < pairs; ++index) {
      group.values[index] = Words{} + load_as<std::uint32_t>(input + 4 * index);
    }
    group.scale = splat<S>(load_as<float>(input + offsetof(AlignedGroup, scale)));
  }

  INFERSWEEP_INLINE static void unpack(const std::byte* codes, Words (&weights)[pairs]) {
    INFERSWEEP_UNROLL
    for (int word = 0; word < 2; ++word) {
      const auto words = load_as<Words>(codes + word * panel_row_bytes);
      INFERSWEEP_UNROLL
      for (int nibble = 0; nibble < 2; ++nibble) {
        const Words bytes = S::template code_bytes<Format>(words >> 4 * nibble);
        weights[4 * word + nibble] = S::raise_low_bytes(bytes);
        weights[4 * word + nibble + 2] = S::keep_high_bytes(bytes);
      }
    }
  }

  INFERSWEEP_INLINE static Floats<S> scales_from(const std::byte* scales, int column) {
    if constexpr (Format == WeightFormat::nvfp4) {
      return reinterpret_cast<Floats<S>>(S::widen_bytes(load_as<typename S::Bytes>(scales + column))
                                         << 20);
    } else {
      return group_scales<S, Format>(scales, column);
    }
  }

  /// Rows go together, because one row's chain of additions would leave the multipliers waiting.
  template <int Rows>
  INFERSWEEP_INLINE static void add_rows(const Words (&weights)[pairs], Floats<S> scales,
                                         const SpreadGroup* inputs, float* totals) {
    typename S::Ints sums[Rows];
    INFERSWEEP_UNROLL
    for (int index = 0; index < pairs; ++index) {
      INFERSWEEP_UNROLL
      for (int row = 0; row < Rows; ++row) {
        const Words& pair = inputs[row].values[index];
        sums[row] = index == 0 ? S::multiply_int16(weights[0], pair)
                               : S::dot_int16(sums[row], weights[index], pair);
      }
    }
    INFERSWEEP_UNROLL
    for (int row = 0; row < Rows; ++row) {
      float* total = totals + row * panel_columns;
      const auto sum = __builtin_convertvector(sums[row], Floats<S>);
      store<S>(total, S::fma(sum, scales * inputs[row].scale, load<S>(total)));
    }
  }

  /// The weights of a vector of columns stay in registers while all the rows pass them.
  template <bool OneRow>
  [[gnu::noinline]] static void multiply(const LinearWork& work, const std::byte* inputs, int rows,
                                         const std::byte* codes, float* sums) {
    const std::size_t input_stride = work.operand_stride;
    const std::byte* end = codes + work.packed.panel_bytes;
    const int count = OneRow ? 1 : rows;
    SpreadGroup groups[OneRow ? 1 : pass_rows];
    for (; codes < end; codes += group_bytes) {
      const auto ahead = reinterpret_cast<std::uintptr_t>(codes) + streaming_distance;
      prefetch_lines(ahead + parts * part_bytes, group_bytes - parts * part_bytes);
      for (int part = 0; part < parts; ++part, inputs += sizeof(AlignedGroup)) {
        for (int row = 0; row < count; ++row) {
          spread(inputs + row * input_stride, groups[row]);
        }
        _Pragma("GCC unroll 1") for (int column = 0; column < panel_columns; column += S::lanes) {
          prefetch(ahead + part * part_bytes + column * part_bytes / panel_columns);
          Words weights[pairs];
          unpack(codes + part * part_bytes + 4 * column, weights);
          const Floats<S> scales = scales_from(codes + parts * part_bytes, column);
          int row = 0;
          for (; row + 4 <= count; row += 4) {
            add_rows<4>(weights, scales, groups + row, sums + row * panel_columns + column);
          }
          for (; row < count; ++row) {
            add_rows<1>(weights, scales, groups + row, sums + row * panel_columns + column);
          }
        }
      }
    }
  }
};

}  // namespace infersweep::kernels::cpu
