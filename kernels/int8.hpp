#pragma once

#include <algorithm>
#include <span>

#include "kernels/bf16.hpp"

namespace infersweep::kernels {

/// How one row of weights becomes WeightFormat::int8.
class Int8Row {
 public:
  explicit Int8Row(std::span<const Bf16> values) {
    // Magnitudes are ordered like their bits, and this way a NaN wins and poisons the scale.
    std::uint16_t largest = 0;
    for (const Bf16 value : values) {
      largest = std::max<std::uint16_t>(largest, value.bits & 0x7FFFU);
    }
    magnitude_ = to_float(Bf16{largest});
    factor_ = magnitude_ > 1e-30F ? 127 / magnitude_ : 0;
  }

  [[nodiscard]] float scale() const { return magnitude_ / 127; }

  /// The value in 8 bits, plus `offset`.
  [[nodiscard]] std::uint8_t quantise(Bf16 value, int offset) const {
    constexpr float rounding_offset = 0x1.8p23F;  // Leaves the nearest integer in the low bits.
    const float scaled = to_float(value) * factor_;
    const float shifted = scaled + rounding_offset;
    return static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(shifted) + offset);
  }

 private:
  float magnitude_;
  float factor_;
};

}  // namespace infersweep::kernels
