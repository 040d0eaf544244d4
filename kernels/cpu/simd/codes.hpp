#pragma once

// The values of FP8, FP4 and INT4 codes. All are exact in bf16.
//
// The low half of a word holds the codes of its even features, and the high half those of its odd
// ones, so one shift brings a whole pair into place.

#include "cpu/kernel_set.hpp"
#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

template <WeightFormat Format>
inline constexpr int code_bits = Format == WeightFormat::fp8 ? 8 : 4;

template <WeightFormat Format>
inline constexpr int pairs_per_word = 16 / code_bits<Format>;

// These two return the value of the code in each word's lowest bits.

template <class S, WeightFormat Format>
  requires(Format == WeightFormat::int4)
INFERSWEEP_INLINE Floats<S> code_values(typename S::Words words) {
  return __builtin_convertvector(reinterpret_cast<typename S::Ints>(words << 28) >> 28, Floats<S>);
}

template <class S, WeightFormat Format>
  requires(Format != WeightFormat::int4)
INFERSWEEP_INLINE Floats<S> code_values(typename S::Words words) {
  using Words = typename S::Words;
  constexpr bool is_fp8 = Format == WeightFormat::fp8;
  constexpr float least_normal = is_fp8 ? 0x1p-6F : 1;
  const Words bits =
      is_fp8 ? ((words & 0x7F) << 20) + (120U << 23U) : ((words & 7) << 22) + (126U << 23U);
  // A subnormal code, read as a normal one, is halfway from its value to the least normal one.
  const auto as_normal = reinterpret_cast<Floats<S>>(bits);
  const Floats<S> magnitude =
      smaller(as_normal, S::fma(as_normal, splat<S>(2), splat<S>(-least_normal)));
  const Words sign = (words << (32 - code_bits<Format>)) & 0x80000000;
  return reinterpret_cast<Floats<S>>(reinterpret_cast<Words>(magnitude) | sign);
}

/// Returns the value of each word's FP8 code number `byte`, over 2^120. This takes a third of the
/// work of code_values, but a subnormal code becomes a subnormal float, over which Intel's cores
/// take a hundred cycles. So it suits weights, of which about one in ten thousand is subnormal.
template <class S>
INFERSWEEP_INLINE Floats<S> tiny_fp8_values(typename S::Words words, int byte) {
  using Words = typename S::Words;
  Words placed;
  if constexpr (requires { &S::centre_bytes; }) {
    // One instruction places a code in each half of the word, and the calls for the two share it.
    placed = S::centre_bytes(words, byte % 2 == 1) << (byte < 2 ? 16 : 0);
  } else {
    const auto at_top = reinterpret_cast<typename S::Ints>(words << (24 - 8 * byte));
    placed = reinterpret_cast<Words>(at_top >> 4);
  }
  return reinterpret_cast<Floats<S>>(placed & 0x87F00000);
}

/// Returns one of each word's pairs, as two bf16.
template <class S, WeightFormat Format>
INFERSWEEP_INLINE typename S::Words code_pairs(typename S::Words words, int pair) {
  using Words = typename S::Words;
  const Words shifted = words >> (pair * code_bits<Format>);
  if constexpr (!multiplies_bf16<S>) {
    return reinterpret_cast<Words>(code_values<S, Format>(shifted)) >> 16 |
           reinterpret_cast<Words>(code_values<S, Format>(shifted >> 16));
  } else if constexpr (Format == WeightFormat::fp8) {
    return S::fp8_pairs(shifted);
  } else if constexpr (Format == WeightFormat::int4) {
    return S::int4_pairs(shifted);
  } else {
    return S::fp4_pairs(shifted);
  }
}

/// Returns a vector of the scales that follow a group's codes, from the panel's `column` on.
template <class S, WeightFormat Format>
INFERSWEEP_INLINE Floats<S> group_scales(const std::byte* scales, int column) {
  if constexpr (Format == WeightFormat::fp8) {
    return load_as<Floats<S>>(scales + column * sizeof(float));
  } else if constexpr (Format == WeightFormat::int4) {
    return load<S>(reinterpret_cast<const Bf16*>(scales) + column);
  } else {
    const auto codes = S::widen_bytes(load_as<typename S::Bytes>(scales + column));
    if constexpr (Format == WeightFormat::nvfp4) {
      return code_values<S, WeightFormat::fp8>(codes);
    } else {
      return reinterpret_cast<Floats<S>>(codes << 23);
    }
  }
}

/// Returns the next 2 * S::lanes values of a cache, as pairs of bf16.
template <class S>
INFERSWEEP_INLINE typename S::Words cached_fp8_pairs(const std::byte* codes) {
  const auto words = S::widen(load_as<typename S::Halves>(codes));
  return code_pairs<S, WeightFormat::fp8>(words | words << 8, 0);
}

/// Stores a vector of values in a cache's format. `place(lane)` is the index of each.
template <class S, class Place>
INFERSWEEP_INLINE void scatter(Floats<S> values, int count, CacheFormat format, std::byte* cache,
                               Place place) {
  count = smaller(count, S::lanes);
  if (format == CacheFormat::bf16) {
    Bf16 rounded[S::lanes];
    store<S>(rounded, values);
    for (int lane = 0; lane < count; ++lane) {
      reinterpret_cast<Bf16*>(cache)[place(lane)] = rounded[lane];
    }
    return;
  }
  // This does what to_e4m3 does, which this file may not call.
  using Words = typename S::Words;
  const auto bits = reinterpret_cast<Words>(values);
  const auto size = smaller(reinterpret_cast<Floats<S>>(bits & 0x7FFFFFFF), splat<S>(448));
  const auto size_bits = reinterpret_cast<Words>(size);
  const Words normal = ((size_bits + 0x7FFFF + ((size_bits >> 20) & 1)) >> 20) - (120U << 3U);
  const Words subnormal = reinterpret_cast<Words>(size + 0x1p14F) & 0xF;
  const Words codes = (size < 0x1p-6F ? subnormal : normal) | (bits >> 24 & 0x80);
  for (int lane = 0; lane < count; ++lane) {
    cache[place(lane)] = static_cast<std::byte>(codes[lane]);
  }
}

}  // namespace infersweep::kernels::cpu
