#pragma once

// These say how values become a coded format. Host code and GPU kernels share this header, so that
// both give the same bytes.

#include "kernels/minifloats.hpp"
#include "kernels/views.hpp"

namespace infersweep::kernels {

/// `largest` is the row's largest magnitude. If that is not finite, the scale is NaN.
constexpr float choose_row_scale(WeightFormat format, float largest) {
  if (!(largest < __builtin_huge_valf())) {
    return std::bit_cast<float>(0x7FC00000U);
  }
  return format == WeightFormat::nvfp4 ? largest / (largest_e2m1 * largest_e4m3) : 1;
}

struct GroupScale {
  float value;        ///< It includes the row's scale.
  std::uint8_t code;  ///< Only FP4 has a code.

  /// Below this a group counts as zeros, since the inverse would not be finite.
  static constexpr float least = 1e-36F;

  /// Returns what the group's values are multiplied by to become codes.
  [[nodiscard]] constexpr float inverse() const { return value > least ? 1 / value : 0; }
};

constexpr GroupScale choose_group_scale(WeightFormat format, float largest, float row_scale) {
  if (format == WeightFormat::fp8) {
    return {largest / largest_e4m3, 0};
  }
  if (format == WeightFormat::int4) {
    // As in compressed-tensors, the largest value is brought to half the range of the codes.
    return {to_float(to_bf16(largest / 7.5F)), 0};
  }
  if (format == WeightFormat::nvfp4) {
    const std::uint8_t code =
        row_scale > GroupScale::least ? to_e4m3(largest / largest_e2m1 / row_scale) : 0;
    return {e4m3_to_float(code) * row_scale, code};
  }
  // The power of two that brings the largest value into [3.5, 7), as AMD's quantisers choose it.
  const std::uint32_t exponent = (std::bit_cast<std::uint32_t>(largest) + 0x200000U) >> 23U;
  const auto code = static_cast<std::uint8_t>(exponent < 2 ? 0 : exponent - 2);
  return {e8m0_to_float(code), code};
}

}  // namespace infersweep::kernels
