#pragma once

// The kernels in this folder are written once, as templates over an instruction set `S`, on the
// vector types of GCC and Clang. `S` provides:
//
//   lanes; Floats, Ints, Words, Halves     vectors of float, int32, uint32 and uint16
//   accumulators, tile_rows                how a matrix tile fills the registers
//   fma(a, b, c)                           a * b + c
//   Operand                                Bf16 if the CPU multiplies it, else float
//   dot_bf16(sums, words, pair)            only where Operand is Bf16
//   narrow(floats)                         likewise: rounds to bf16
//   Int8Sums, int8_weight_offset, start_int8(correction), unpack_int8(words),
//   dot_int8(sums, unpacked, four inputs)
//
// Each `S` lives in an unnamed namespace, which keeps every instantiation private to its file.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/bf16.hpp"

#define INFERSWEEP_INLINE [[gnu::always_inline]] inline
#define INFERSWEEP_UNROLL _Pragma("GCC unroll 32")

namespace infersweep::kernels::cpu {

inline constexpr float infinity = __builtin_inff();
inline constexpr float log2_e = 1.44269504088896341F;

template <class S>
using Floats = typename S::Floats;

template <class S>
inline constexpr bool multiplies_bf16 = std::is_same_v<typename S::Operand, Bf16>;

template <class Value>
INFERSWEEP_INLINE Value smaller(Value left, Value right) {
  return left < right ? left : right;
}

template <class Value>
INFERSWEEP_INLINE Value larger(Value left, Value right) {
  return left > right ? left : right;
}

template <class Value>
INFERSWEEP_INLINE Value load_as(const void* source) {
  Value value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

template <class S>
INFERSWEEP_INLINE Floats<S> splat(float value) {
  return value - Floats<S>{};  // Unlike adding zero, this keeps -0 and so folds to a broadcast.
}

/// Loads `count` values, or a whole vector if there are more; other lanes get `fill`.
template <class S>
INFERSWEEP_INLINE Floats<S> load(const float* source, int count = S::lanes, float fill = 0) {
  if (count >= S::lanes) [[likely]] {
    return load_as<Floats<S>>(source);
  }
  float lanes[S::lanes];
  for (int lane = 0; lane < S::lanes; ++lane) {
    lanes[lane] = lane < count ? source[lane] : fill;
  }
  return load_as<Floats<S>>(lanes);
}

/// A `count` of zero or less gives zeros.
template <class S>
INFERSWEEP_INLINE Floats<S> load(const Bf16* source, int count = S::lanes) {
  typename S::Halves halves;
  if (count >= S::lanes) [[likely]] {
    halves = load_as<typename S::Halves>(source);
  } else {
    std::uint16_t lanes[S::lanes];
    for (int lane = 0; lane < S::lanes; ++lane) {
      lanes[lane] = lane < count ? source[lane].bits : 0;
    }
    halves = load_as<typename S::Halves>(lanes);
  }
  return reinterpret_cast<Floats<S>>(S::widen(halves) << 16);
}

template <class S>
INFERSWEEP_INLINE typename S::Halves narrow(Floats<S> values) {
  if constexpr (multiplies_bf16<S>) {
    return S::narrow(values);
  } else {
    const auto bits = reinterpret_cast<typename S::Words>(values);
    const auto rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    const auto is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
    return __builtin_convertvector(is_nan ? 0x7FC0 : rounded, typename S::Halves);
  }
}

/// Stores the first `count` lanes, or all of them.
template <class S, class Element, class Vector>
INFERSWEEP_INLINE void store_lanes(Element* destination, Vector values, int count) {
  if (count >= S::lanes) [[likely]] {
    std::memcpy(destination, &values, sizeof values);
  } else {
    const Vector copy = values;  // Keeps `values` itself in a register on the common path.
    std::memcpy(destination, &copy, count * sizeof(Element));
  }
}

template <class S>
INFERSWEEP_INLINE void store(float* destination, Floats<S> values, int count = S::lanes) {
  store_lanes<S>(destination, values, count);
}

template <class S>
INFERSWEEP_INLINE void store(Bf16* destination, Floats<S> values, int count = S::lanes) {
  store_lanes<S>(destination, narrow<S>(values), count);
}

/// Combines the lanes pairwise, by folding the vector onto itself.
template <class S, int Distance = S::lanes / 2, class Vector, class Combine>
INFERSWEEP_INLINE auto reduce(Vector values, Combine combine) {
  if constexpr (Distance == 0) {
    return values[0];
  } else {
    Vector partners;
    INFERSWEEP_UNROLL
    for (int lane = 0; lane < S::lanes; ++lane) {
      partners[lane] = values[lane ^ Distance];
    }
    return reduce<S, Distance / 2>(combine(values, partners), combine);
  }
}

template <class S, class Vector>
INFERSWEEP_INLINE auto sum_lanes(Vector values) {
  return reduce<S>(values, [](Vector left, Vector right) { return left + right; });
}

template <class S>
INFERSWEEP_INLINE float max_lane(Floats<S> values) {
  return reduce<S>(values, [](Floats<S> left, Floats<S> right) { return larger(left, right); });
}

/// Adding this to a float below 2^22 in size leaves the nearest integer in the low mantissa bits.
inline constexpr float rounding_offset = 0x1.8p23F;

/// 2^x for x up to 127, to a relative 2e-7. Exactly 1 at 0, exactly 0 below -126; NaN stays NaN.
template <class S>
INFERSWEEP_INLINE Floats<S> exp2(Floats<S> x) {
  const Floats<S> shifted = x + (rounding_offset + 127);  // 127 is the exponent's bias.
  const Floats<S> fraction = x - (shifted - (rounding_offset + 127));
  Floats<S> power = splat<S>(1.3264727e-3F);
  power = S::fma(power, fraction, splat<S>(9.6715126e-3F));
  power = S::fma(power, fraction, splat<S>(5.5507337e-2F));
  power = S::fma(power, fraction, splat<S>(2.4022242e-1F));
  power = S::fma(power, fraction, splat<S>(6.9314698e-1F));
  power = S::fma(power, fraction, splat<S>(1));
  const auto whole = reinterpret_cast<Floats<S>>(reinterpret_cast<typename S::Words>(shifted) << 23);
  return x < -126.0F ? Floats<S>{} : power * whole;
}

}  // namespace infersweep::kernels::cpu
