#pragma once

// Hardware moves single words between lanes. The vendor header defines GPU_FUNCTION first.

#include <cstdint>

namespace infersweep::kernels::gpu {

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
