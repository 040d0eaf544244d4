#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace infersweep::kernels {

/// How one row of weights becomes WeightFormat::int8.
class Int8Row {
 public:
  explicit Int8Row(std::span<const float> values) {
    // Magnitudes are ordered like their bits, and this way a NaN wins and poisons the scale.
    std::int32_t largest = 0;
    for (const float value : values) {
      largest = std::max(largest, std::bit_cast<std::int32_t>(value) & 0x7FFFFFFF);
    }
    magnitude_ = std::bit_cast<float>(largest);
    factor_ = magnitude_ > 1e-30F ? 127 / magnitude_ : 0;
  }

  [[nodiscard]] float scale() const { return magnitude_ / 127; }

  /// Returns the value in 8 bits, plus `offset`.
  [[nodiscard]] std::uint8_t quantise(float value, int offset) const {
    constexpr float rounding_offset = 0x1.8p23F;  // Leaves the nearest integer in the low bits.
    const float scaled = value * factor_;
    const float shifted = scaled + rounding_offset;
    return static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(shifted) + offset);
  }

 private:
  float magnitude_;
  float factor_;
};

}  // namespace infersweep::kernels
