#pragma once

// The OCP number formats of 8 and 4 bits, and integers of 4 bits. Host code and GPU kernels share
// this header.

#include <bit>
#include <cstdint>

namespace infersweep::kernels {

inline constexpr float largest_e4m3 = 448;
inline constexpr float largest_e2m1 = 6;

constexpr bool is_e4m3_nan(std::uint8_t code) {
  return (code & 0x7FU) == 0x7FU;
}

/// Returns the value of any code but NaN.
constexpr float e4m3_to_float(std::uint8_t code) {
  const std::uint32_t magnitude = code & 0x7FU;
  const float value = magnitude < 8 ? static_cast<float>(magnitude) * 0x1p-9F
                                    : std::bit_cast<float>((magnitude << 20U) + (120U << 23U));
  return code >= 0x80U ? -value : value;
}

/// Rounds to nearest, ties to even. Whatever is too large, or no number, becomes the largest value.
constexpr std::uint8_t to_e4m3(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  constexpr auto largest = std::bit_cast<std::uint32_t>(largest_e4m3);
  const std::uint32_t magnitude = (bits & 0x7FFFFFFFU) < largest ? bits & 0x7FFFFFFFU : largest;
  // The last place of 2^14 is the step between subnormals.
  const auto subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0x1p14F);
  const std::uint32_t rounded = magnitude + 0x7FFFFU + ((magnitude >> 20U) & 1U);
  const bool is_subnormal = magnitude < std::bit_cast<std::uint32_t>(0x1p-6F);
  const std::uint32_t code = is_subnormal ? subnormal & 0xFU : (rounded >> 20U) - (120U << 3U);
  return static_cast<std::uint8_t>(code | (bits >> 24U & 0x80U));
}

/// Returns the value of the low four bits.
constexpr float e2m1_to_float(std::uint8_t code) {
  const std::uint32_t magnitude = code & 7U;
  const float value = magnitude < 2 ? static_cast<float>(magnitude) * 0.5F
                                    : std::bit_cast<float>((magnitude << 22U) + (126U << 23U));
  return (code & 8U) != 0 ? -value : value;
}

/// Rounds and saturates like to_e4m3.
constexpr std::uint8_t to_e2m1(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto size = std::bit_cast<float>(bits & 0x7FFFFFFFU);
  const auto count = [](bool is_past) { return static_cast<std::uint32_t>(is_past); };
  const std::uint32_t code = count(size > 0.25F) + count(size >= 0.75F) + count(size > 1.25F) +
                             count(size >= 1.75F) + count(size > 2.5F) + count(size >= 3.5F) +
                             count(size > 5);
  return static_cast<std::uint8_t>(code | (bits >> 28U & 8U));
}

/// Returns the value of the low four bits, which are in two's complement.
constexpr float int4_to_float(std::uint8_t code) {
  return static_cast<float>(static_cast<int>((code & 0xFU) ^ 8U) - 8);
}

/// Rounds and saturates like to_e4m3.
constexpr std::uint8_t to_int4(float value) {
  const float within = value < -8 ? -8 : value;
  // The last place of this sum is one.
  return std::bit_cast<std::uint32_t>((within < 7 ? within : 7) + 0x1.8p23F) & 0xFU;
}

inline constexpr std::uint8_t e8m0_nan = 0xFF;

/// Returns 2^(code - 127), but for the least code, which is taken as zero.
constexpr float e8m0_to_float(std::uint8_t code) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(code) << 23U);
}

}  // namespace infersweep::kernels
