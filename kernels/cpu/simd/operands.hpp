#pragma once

// These turn a row of input into the form that a weight's kernel multiplies.

#include "cpu/simd/aligned_product.hpp"

namespace infersweep::kernels::cpu {

template <class S>
using Int8Operand = std::conditional_t<multiplies_int16<S>, std::int16_t, std::int8_t>;

template <class S, int Vectors>
INFERSWEEP_INLINE void load_group(const Bf16* input, int count, Floats<S> (&values)[Vectors]) {
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    values[vector] = load<S>(input + vector * S::lanes, count - vector * S::lanes);
  }
}

/// Magnitudes are ordered like their bits, and this way a NaN wins and poisons the scale.
template <class S, int Vectors>
INFERSWEEP_INLINE float largest_magnitude(const Floats<S> (&values)[Vectors]) {
  using Ints = typename S::Ints;
  Ints largest{};
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    largest = larger(largest, reinterpret_cast<Ints>(values[vector]) & 0x7FFFFFFF);
  }
  return __builtin_bit_cast(float, max_lane<S>(largest));
}

/// Applies the rotation of int8_input_group, from the stage that pairs values `Distance` apart.
template <class S, int Distance = 1, int Vectors>
INFERSWEEP_INLINE void rotate_group(Floats<S> (&values)[Vectors]) {
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < Vectors; ++vector) {
    Floats<S>& own = values[vector];
    if constexpr (Distance == int8_input_group) {
      own *= int8_rotation_factor;
    } else if constexpr (Distance < S::lanes) {
      const Floats<S> signs = (lane_numbers<S>() & Distance) == 0 ? splat<S>(1) : splat<S>(-1);
      own = S::fma(own, signs, swap_lanes<S, Distance>(own));
    } else if ((vector & Distance / S::lanes) == 0) {
      Floats<S>& partner = values[vector + Distance / S::lanes];
      const Floats<S> sum = own + partner;
      partner = own - partner;
      own = sum;
    }
  }
  if constexpr (Distance < int8_input_group) {
    rotate_group<S, 2 * Distance>(values);
  }
}

template <class S>
INFERSWEEP_INLINE typename S::Words nearest_integers(Floats<S> values) {
  using Words = typename S::Words;
  return reinterpret_cast<Words>(values + rounding_offset) -
         reinterpret_cast<Words>(splat<S>(rounding_offset));
}

template <class S>
INFERSWEEP_INLINE void quantise_group(const Bf16* input, int count, Int8Operand<S>* values,
                                      Int8Group& group) {
  constexpr int vectors = int8_input_group / S::lanes;
  Floats<S> inputs[vectors];
  load_group<S>(input, count, inputs);
  rotate_group<S>(inputs);
  const float magnitude = largest_magnitude<S>(inputs);
  const float factor = magnitude > 1e-30F ? 127 / magnitude : 0;

  typename S::Words total{};
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < vectors; ++vector, values += S::lanes) {
    const auto rounded = nearest_integers<S>(inputs[vector] * factor);
    total += rounded;
    if constexpr (multiplies_int16<S>) {  // The values go in the order of int16_step.
      const auto halves = __builtin_convertvector(rounded, typename S::Halves);
      store_lanes<S>(values, __builtin_shufflevector(halves, halves, 0, 2, 1, 3, 4, 6, 5, 7),
                     S::lanes);
    } else {
      store_lanes<S>(values, __builtin_convertvector(rounded, typename S::Bytes), S::lanes);
    }
  }
  group.scale = magnitude * (1.0F / 127) / (multiplies_int16<S> ? raised_byte : 1);
  group.correction = static_cast<std::int32_t>(sum_lanes<S>(total) * -S::int8_weight_offset);
}

/// `unit` multiplies the scale.
template <class S>
INFERSWEEP_INLINE void align_group(const Bf16* input, int count, float unit, AlignedGroup& group) {
  constexpr int vectors = aligned_input_group / S::lanes;
  Floats<S> inputs[vectors];
  load_group<S>(input, count, inputs);
  const float magnitude = larger(0x1p-60F, largest_magnitude<S>(inputs));
  const auto power = __builtin_bit_cast(float, __builtin_bit_cast(int, magnitude) & 0x7F800000);
  const float factor = 0x1p14F / power;
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < vectors; ++vector) {
    const auto rounded = nearest_integers<S>(inputs[vector] * factor);
    store_lanes<S>(group.values + vector * S::lanes,
                   __builtin_convertvector(rounded, typename S::Halves), S::lanes);
  }
  group.scale = power * 0x1p-14F * unit;
}

template <class S>
void prepare_operand(const LinearWork& work, const Bf16* input, int row) {
  const int width = work.weight.shape.columns;
  const WeightFormat format = work.weight.shape.format;
  std::byte* operand = work.operands + row * work.operand_stride;
  if (format == WeightFormat::int8) {
    auto* values = reinterpret_cast<Int8Operand<S>*>(operand);
    auto* groups = reinterpret_cast<Int8Group*>(values + work.packed.depth);
    for (int at = 0; at < width; at += int8_input_group) {
      quantise_group<S>(input + at, width - at, values + at, groups[at / int8_input_group]);
    }
  } else if (multiplies_int16<S> && format != WeightFormat::bf16 && format != WeightFormat::fp8) {
    const float unit = aligned_unit(format);
    auto* group = reinterpret_cast<AlignedGroup*>(operand);
    for (int at = 0; at < work.packed.depth; at += aligned_input_group) {
      align_group<S>(input + at, width - at, unit, *group++);
    }
  } else if constexpr (multiplies_bf16<S>) {
    std::memcpy(operand, input, width * sizeof(Bf16));
    std::memset(operand + width * sizeof(Bf16), 0, (work.packed.depth - width) * sizeof(Bf16));
  } else {
    for (int at = 0; at < work.packed.depth; at += S::lanes) {
      store<S>(reinterpret_cast<float*>(operand) + at, load<S>(input + at, width - at));
    }
  }
}

}  // namespace infersweep::kernels::cpu
