// AVX-512 with the BF16 and VNNI extensions: AMD since Zen 4, Intel since Sapphire Rapids.

#include <immintrin.h>

#include "cpu/avx512_shape.hpp"
#include "cpu/simd/instantiate.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::kernels::cpu {
namespace {

/// The values of the first 32 codes.
struct CodeTable {
  Bf16 values[32];

  consteval explicit CodeTable(float (*value_of)(std::uint8_t)) : values{} {
    for (std::uint8_t code = 0; code < 32; ++code) {
      values[code] = to_bf16(value_of(code));
    }
  }
};

constexpr CodeTable fp4_table(e2m1_to_float);
constexpr CodeTable int4_table(int4_to_float);
constexpr CodeTable fp8_table(e4m3_to_float);

struct Avx512 : Avx512Shape {
  static Floats fma(Floats left, Floats right, Floats sum) {
    return _mm512_fmadd_ps(left, right, sum);
  }

  // The unmasked forms of these intrinsics trip GCC 12's -Wuninitialized.
  static constexpr __mmask16 all = 0xFFFF;
  static constexpr int to_nearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;

  static Floats round(Floats values) { return _mm512_maskz_roundscale_ps(all, values, to_nearest); }

  static Floats rounding_error(Floats values) {
    return _mm512_maskz_reduce_ps(all, values, to_nearest);
  }

  static Floats times_power_of_two(Floats values, Floats exponents) {
    return _mm512_maskz_scalef_ps(all, values, exponents);
  }

  static Words widen(Halves halves) {
    return reinterpret_cast<Words>(
        _mm512_maskz_cvtepu16_epi32(all, reinterpret_cast<__m256i>(halves)));
  }

  static Words widen_bytes(Bytes bytes) {
    return reinterpret_cast<Words>(
        _mm512_maskz_cvtepu8_epi32(all, reinterpret_cast<__m128i>(bytes)));
  }

  // These three take the code in the lowest bits of each half of a word. A lookup sees five bits.

  static Words fp4_pairs(Words words) {
    return reinterpret_cast<Words>(_mm512_permutexvar_epi16(reinterpret_cast<__m512i>(words),
                                                            load_as<__m512i>(fp4_table.values)));
  }

  static Words int4_pairs(Words words) {
    return reinterpret_cast<Words>(_mm512_permutexvar_epi16(reinterpret_cast<__m512i>(words),
                                                            load_as<__m512i>(int4_table.values)));
  }

  static Words fp8_pairs(Words words) {
    const auto codes = reinterpret_cast<__m512i>(words);
    const Words normal = ((words << 4) & 0x07F007F0) + 0x3C003C00;
    const __mmask32 is_subnormal = _mm512_testn_epi16_mask(codes, _mm512_set1_epi16(0x78));
    const __m512i magnitudes = _mm512_mask_permutexvar_epi16(
        reinterpret_cast<__m512i>(normal), is_subnormal, codes, load_as<__m512i>(fp8_table.values));
    return reinterpret_cast<Words>(magnitudes) | ((words << 8) & 0x80008000);
  }

  static Halves narrow(Floats values) {
    return reinterpret_cast<Halves>(_mm512_cvtneps_pbh(values));
  }

  // The two dot products are assembly because GCC copies the sum around their intrinsics.

  static Floats dot_bf16(Floats sums, Words weights, std::uint32_t pair) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(Words{} + pair));
    return sums;
  }

  static Ints dot_int8(Ints sums, Words weights, std::uint32_t four) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(Words{} + four));
    return sums;
  }

  static Ints start_int8(std::int32_t correction) { return Ints{} + correction; }
  static Words unpack_int8(Words words) { return words; }
  static void keep_int8(Words& weights) { keep(weights); }
};

}  // namespace

KernelSet avx512_kernels() {
  return instantiate<Avx512>("avx512");
}

}  // namespace infersweep::kernels::cpu
