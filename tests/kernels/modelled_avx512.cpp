#include "modelled_avx512.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "cpu/avx512_shape.hpp"
#include "cpu/simd/instantiate.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::kernels::cpu {
namespace {

float flush_subnormal(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

float half_of(std::uint32_t pair, int half) {
  return flush_subnormal(std::bit_cast<float>(half == 0 ? pair << 16U : pair & 0xFFFF0000));
}

struct ModelledAvx512 : Avx512Shape {
  template <class Vector, class Lane>
  static Vector each_lane(const Lane& compute) {
    Vector result{};
    for (int lane = 0; lane < lanes; ++lane) {
      result[lane] = compute(lane);
    }
    return result;
  }

  [[gnu::noinline]] static Floats fma(const Floats& left, const Floats& right, const Floats& sum) {
    return each_lane<Floats>(
        [&](int lane) { return std::fma(left[lane], right[lane], sum[lane]); });
  }

  /// VRNDSCALEPS
  [[gnu::noinline]] static Floats round(const Floats& values) {
    return each_lane<Floats>([&](int lane) { return std::nearbyint(values[lane]); });
  }

  /// VREDUCEPS, which gives zero for an infinity.
  [[gnu::noinline]] static Floats rounding_error(const Floats& values) {
    return each_lane<Floats>([&](int lane) {
      return std::isinf(values[lane]) ? 0 : values[lane] - std::nearbyint(values[lane]);
    });
  }

  /// VSCALEFPS
  [[gnu::noinline]] static Floats times_power_of_two(const Floats& values,
                                                     const Floats& exponents) {
    return each_lane<Floats>([&](int lane) {
      const double exponent = std::floor(exponents[lane]);
      return static_cast<float>(values[lane] * std::exp2(exponent));
    });
  }

  static Words widen(const Halves& halves) { return __builtin_convertvector(halves, Words); }

  static Words widen_bytes(const Bytes& bytes) { return __builtin_convertvector(bytes, Words); }

  [[gnu::noinline]] static Words pairs_of(const Words& words, float (*value_of)(std::uint8_t)) {
    return each_lane<Words>([&](int lane) {
      const std::uint32_t high = to_bf16(value_of(words[lane] >> 16U)).bits;
      return to_bf16(value_of(words[lane])).bits | high << 16U;
    });
  }

  static Words fp4_pairs(const Words& words) { return pairs_of(words, e2m1_to_float); }
  static Words int4_pairs(const Words& words) { return pairs_of(words, int4_to_float); }
  static Words fp8_pairs(const Words& words) { return pairs_of(words, e4m3_to_float); }

  /// VCVTNEPS2BF16
  [[gnu::noinline]] static Halves narrow(const Floats& values) {
    return each_lane<Halves>([&](int lane) { return to_bf16(flush_subnormal(values[lane])).bits; });
  }

  /// VDPBF16PS, which adds the product of the high halves first.
  [[gnu::noinline]] static Floats dot_bf16(const Floats& sums, const Words& weights,
                                           std::uint32_t pair) {
    return each_lane<Floats>([&](int lane) {
      float sum = flush_subnormal(sums[lane]);
      for (const int half : {1, 0}) {
        sum = flush_subnormal(std::fma(half_of(weights[lane], half), half_of(pair, half), sum));
      }
      return sum;
    });
  }

  /// VPDPBUSD: unsigned weights times signed inputs.
  [[gnu::noinline]] static Ints dot_int8(const Ints& sums, const Words& weights,
                                         std::uint32_t four) {
    return each_lane<Ints>([&](int lane) {
      std::int32_t sum = sums[lane];
      for (const unsigned shift : {0U, 8U, 16U, 24U}) {
        sum += static_cast<std::uint8_t>(weights[lane] >> shift) *
               static_cast<std::int8_t>(four >> shift);
      }
      return sum;
    });
  }

  static Ints start_int8(std::int32_t correction) { return Ints{} + correction; }
  static Words unpack_int8(const Words& words) { return words; }
};

}  // namespace

// The probes pin whole vectors to registers, which this processor may not have.

template <>
void read_memory<ModelledAvx512>(const std::byte* /*memory*/, std::size_t /*bytes*/,
                                 bool /*in_streams*/) {
  throw std::logic_error("modelled instructions cannot measure hardware");
}

template <>
double spin_multipliers<ModelledAvx512>(WeightFormat /*format*/, int /*rounds*/) {
  throw std::logic_error("modelled instructions cannot measure hardware");
}

}  // namespace infersweep::kernels::cpu

infersweep::kernels::cpu::KernelSet infersweep::testing::modelled_avx512_kernels() {
  return kernels::cpu::instantiate<kernels::cpu::ModelledAvx512>("modelled avx512");
}
