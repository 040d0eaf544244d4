#pragma once

// These loops find what the hardware can do, for the kernels to be judged against.

#include "cpu/simd/product.hpp"

namespace infersweep::kernels::cpu {

/// Hides a value from the optimiser, so that work on it is neither folded nor dropped.
template <class Vector>
INFERSWEEP_INLINE void keep(Vector& value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+m"(value));
#endif
}

template <class S, int Streams>
void read_streams(const std::byte* memory, std::size_t bytes) {
  using Words = typename S::Words;
  constexpr int line_bytes = 64;
  // The streams share 2 KiB of prefetching. If each had that much, Zen 3 would read more slowly
  // here than in the matrix kernels.
  constexpr int distance = 2048 / Streams;
  const std::size_t stream_bytes = bytes / Streams;
  Words seen{};
  for (std::size_t at = 0; at < stream_bytes; at += line_bytes) {
    INFERSWEEP_UNROLL
    for (int stream = 0; stream < Streams; ++stream) {
      const std::byte* line = memory + stream * stream_bytes + at;
      prefetch(reinterpret_cast<std::uintptr_t>(line) + distance);
      INFERSWEEP_UNROLL
      for (std::size_t offset = 0; offset < line_bytes; offset += sizeof(Words)) {
        seen |= load_as<Words>(line + offset);
      }
    }
  }
  keep(seen);
}

template <class S>
void read_memory(const std::byte* memory, std::size_t bytes, bool in_streams) {
  (in_streams ? read_streams<S, 4> : read_streams<S, 1>)(memory, bytes);
}

template <class S, class Sums, class Step>
INFERSWEEP_INLINE void spin(int rounds, Step step) {
  Sums sums[S::accumulators]{};
  for (int round = 0; round < rounds; ++round) {
    INFERSWEEP_UNROLL
    for (int index = 0; index < S::accumulators; ++index) {
      Sums sum = step(sums[index]);
      keep(sum);
      sums[index] = sum;
    }
  }
}

/// Issues the same multiply instructions as the matrix kernels, with no loads between them.
template <class S>
double spin_multipliers(WeightFormat format, int rounds) {
  auto words = typename S::Words{} + 0x3C003C00;
  keep(words);
  int products_per_lane = 1;
  if (format == WeightFormat::int8) {
    if constexpr (multiplies_int16<S>) {
      products_per_lane = 2;
      spin<S, typename S::Ints>(rounds, [&](auto sum) { return S::dot_int16(sum, words, words); });
    } else {
      products_per_lane = 4;
      auto weights = S::unpack_int8(words);
      spin<S, typename S::Int8Sums>(rounds, [&](auto sum) {
        S::keep_int8(weights);
        return S::dot_int8(sum, weights, 0x02FE02FE);
      });
    }
  } else if constexpr (multiplies_bf16<S>) {
    products_per_lane = 2;
    spin<S, Floats<S>>(rounds, [&](auto sum) { return S::dot_bf16(sum, words, 0x3C003C00); });
  } else {
    auto weights = reinterpret_cast<Floats<S>>(words);
    spin<S, Floats<S>>(rounds, [&](auto sum) {
      keep(weights);
      return S::fma(weights, weights, sum);
    });
  }
  return 2.0 * products_per_lane * S::lanes * S::accumulators * rounds;
}

}  // namespace infersweep::kernels::cpu
