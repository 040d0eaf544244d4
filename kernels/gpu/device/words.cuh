#pragma once

// What the vendor headers share. They define GPU_FUNCTION first.

#include <cstdint>

namespace infersweep::kernels::gpu {

/// scale_pair() for a chip that has no product of bf16 pairs. Ties round away from zero.
GPU_FUNCTION std::uint32_t scale_pair_as_floats(std::uint32_t word, float factor) {
  const auto scaled = [=](std::uint32_t bits) {
    return __builtin_bit_cast(std::uint32_t, __builtin_bit_cast(float, bits) * factor) + 0x8000U;
  };
  return scaled(word << 16U) >> 16U | (scaled(word & 0xFFFF0000U) & 0xFFFF0000U);
}

GPU_FUNCTION std::uint32_t shift_and_scale_pair_as_floats(std::uint32_t word, float shift,
                                                          float factor) {
  const auto scaled = [=](std::uint32_t bits) {
    const float value = __builtin_fmaf(__builtin_bit_cast(float, bits), factor, shift * factor);
    return __builtin_bit_cast(std::uint32_t, value) + 0x8000U;
  };
  return scaled(word << 16U) >> 16U | (scaled(word & 0xFFFF0000U) & 0xFFFF0000U);
}

/// Hardware moves single words between lanes.
template <class Value, class Move>
GPU_FUNCTION Value move_words(const Value& value, Move move) {
  static_assert(sizeof(Value) % sizeof(std::uint32_t) == 0);
  struct Words {
    std::uint32_t items[sizeof(Value) / sizeof(std::uint32_t)];
  };
  auto words = __builtin_bit_cast(Words, value);
  GPU_UNROLL
  for (std::uint32_t& word : words.items) {
    word = move(word);
  }
  return __builtin_bit_cast(Value, words);
}

}  // namespace infersweep::kernels::gpu
