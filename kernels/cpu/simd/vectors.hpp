#pragma once

// The kernels in this folder are written once, as templates over an instruction set `S`, on the
// vector types of GCC and Clang. `S` provides:
//
//   lanes                                  the elements in each of these vectors:
//   Floats, Ints, Words, Halves, Bytes     of float, int32, uint32, uint16 and uint8
//   accumulators, int8_accumulators,       how a matrix tile fills the registers
//     {bf16,int8}_tile_rows
//   fma(a, b, c)                           a * b + c
//   widen(halves), widen_bytes(bytes)      zero extension to words
//   Operand                                Bf16 if the CPU multiplies it, else float
//   dot_bf16, narrow, {fp8,fp4,int4}_pairs only where Operand is Bf16
//   int8_weight_offset                     see KernelSet
//   Int8Sums, {start,unpack,dot,keep}_int8 the 8-bit dot product; or in its place, the 16-bit one:
//   {multiply,dot}_int16, code_bytes,        its weights are bytes in the top of each half, which
//     raise_low_bytes, keep_high_bytes       makes them raised_byte times too large
//   round, rounding_error,                 optional: a shorter way to exp2
//     times_power_of_two
//   centre_bytes                           optional: a shorter way to tiny_fp8_values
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

template <class S>
inline constexpr bool multiplies_int16 = requires { &S::dot_int16; };

inline constexpr float raised_byte = 256;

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

/// NaN stays NaN.
template <class S>
INFERSWEEP_INLINE Floats<S> at_least(float floor, Floats<S> values) {
  if constexpr (requires { &S::larger; }) {
    return S::larger(splat<S>(floor), values);
  } else {
    return larger(splat<S>(floor), values);
  }
}

/// Returns 0, 1, 2 and so on.
template <class S>
INFERSWEEP_INLINE typename S::Ints lane_numbers() {
  typename S::Ints numbers;
  INFERSWEEP_UNROLL
  for (int lane = 0; lane < S::lanes; ++lane) {
    numbers[lane] = lane;
  }
  return numbers;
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

/// Exchanges each lane with the one `Distance` away, which is a power of two.
template <class S, int Distance, class Vector>
INFERSWEEP_INLINE Vector swap_lanes(Vector values) {
  Vector partners;
  INFERSWEEP_UNROLL
  for (int lane = 0; lane < S::lanes; ++lane) {
    partners[lane] = values[lane ^ Distance];
  }
  return partners;
}

/// Combines the lanes pairwise, by folding the vector onto itself.
template <class S, int Distance = S::lanes / 2, class Vector, class Combine>
INFERSWEEP_INLINE auto reduce(Vector values, Combine combine) {
  if constexpr (Distance == 0) {
    return values[0];
  } else {
    return reduce<S, Distance / 2>(combine(values, swap_lanes<S, Distance>(values)), combine);
  }
}

template <class S, class Vector>
INFERSWEEP_INLINE auto sum_lanes(Vector values) {
  return reduce<S>(values, [](Vector left, Vector right) { return left + right; });
}

template <class S, class Vector>
INFERSWEEP_INLINE auto max_lane(Vector values) {
  return reduce<S>(values, [](Vector left, Vector right) { return larger(left, right); });
}

/// Adding this to a float below 2^22 in size leaves the nearest integer in the low mantissa bits.
inline constexpr float rounding_offset = 0x1.8p23F;

enum class Accuracy {
  fp32,  ///< The relative error is at most 3e-7.
  bf16,  ///< The relative error is at most 2e-4, a twentieth of what rounding to bf16 loses.
};

/// Returns 2^x for |x| <= 1/2, and exactly 1 at 0.
template <class S, Accuracy Wanted>
INFERSWEEP_INLINE Floats<S> exp2_near_zero(Floats<S> x) {
  Floats<S> power;
  if constexpr (Wanted == Accuracy::bf16) {
    power = S::fma(splat<S>(5.5008929e-2F), x, splat<S>(2.4221096e-1F));
    power = S::fma(power, x, splat<S>(6.9328293e-1F));
  } else {
    power = S::fma(splat<S>(1.3264727e-3F), x, splat<S>(9.6715126e-3F));
    power = S::fma(power, x, splat<S>(5.5507337e-2F));
    power = S::fma(power, x, splat<S>(2.4022242e-1F));
    power = S::fma(power, x, splat<S>(6.9314698e-1F));
  }
  return S::fma(power, x, splat<S>(1));
}

/// Returns 2^x for x up to 127. It is exactly 1 at 0 and exactly 0 at minus infinity, and NaN stays
/// NaN.
template <class S, Accuracy Wanted = Accuracy::fp32>
INFERSWEEP_INLINE Floats<S> exp2(Floats<S> x) {
  if constexpr (requires { S::times_power_of_two(x, x); }) {
    return S::times_power_of_two(exp2_near_zero<S, Wanted>(S::rounding_error(x)), S::round(x));
  } else {
    x = at_least<S>(-127, x);                               // 2^-127 gets the bits of zero.
    const Floats<S> shifted = x + (rounding_offset + 127);  // 127 is the exponent's bias.
    const Floats<S> fraction = x - (shifted - (rounding_offset + 127));
    const auto whole = reinterpret_cast<typename S::Words>(shifted) << 23;
    return exp2_near_zero<S, Wanted>(fraction) * reinterpret_cast<Floats<S>>(whole);
  }
}

}  // namespace infersweep::kernels::cpu
