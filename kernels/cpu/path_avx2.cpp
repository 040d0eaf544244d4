// AVX2 with FMA: x86 processors since 2013.

#include <immintrin.h>

#include "cpu/simd/instantiate.hpp"

namespace infersweep::kernels::cpu {
namespace {

struct Avx2 {
  static constexpr int lanes = 8;
  static constexpr int accumulators = 12;
  static constexpr int int8_accumulators = 8;
  static constexpr int bf16_tile_rows = 6;
  static constexpr int int8_tile_rows = 4;  // Leaves registers for the weights' magnitudes.
  static constexpr int int8_weight_offset = 0;

  using Floats [[gnu::vector_size(32)]] = float;
  using Ints [[gnu::vector_size(32)]] = std::int32_t;
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  using Halves [[gnu::vector_size(16)]] = std::uint16_t;
  using Bytes [[gnu::vector_size(8)]] = std::uint8_t;
  using Operand = float;
  using Int8Sums = Ints;

  struct Int8Weights {
    __m256i values;
    __m256i magnitudes;
  };

  static Floats fma(Floats left, Floats right, Floats sum) {
    return _mm256_fmadd_ps(left, right, sum);
  }

  static Words widen(Halves halves) {
    return reinterpret_cast<Words>(_mm256_cvtepu16_epi32(reinterpret_cast<__m128i>(halves)));
  }

  static Words widen_bytes(Bytes bytes) {
    const __m128i low = _mm_cvtsi64_si128(reinterpret_cast<std::int64_t>(bytes));
    return reinterpret_cast<Words>(_mm256_cvtepu8_epi32(low));
  }

  /// The code itself, moved to the top, brings the sign. The table cancels its other three bits.
  static Floats fp4_values(Words words) {
    const auto magnitudes = reinterpret_cast<Words>(Floats{0, 0.5F, 1, 1.5F, 2, 3, 4, 6});
    const Words table = magnitudes ^ Words { 0, 1, 2, 3, 4, 5, 6, 7 } << 28;
    const __m256i found = _mm256_permutevar8x32_epi32(reinterpret_cast<__m256i>(table),
                                                      reinterpret_cast<__m256i>(words));
    return reinterpret_cast<Floats>(reinterpret_cast<Words>(found) ^ words << 28);
  }

  static Ints start_int8(std::int32_t /*correction*/) { return Ints{}; }

  static Int8Weights unpack_int8(Words words) {
    const auto values = reinterpret_cast<__m256i>(words);
    return {values, _mm256_abs_epi8(values)};
  }

  /// The multiply takes one unsigned operand and saturates at 16 bits. Moving the weights' signs
  /// onto the inputs keeps both within 127, where it cannot.
  static Ints dot_int8(Ints sums, const Int8Weights& weights, std::uint32_t four) {
    const __m256i inputs = _mm256_set1_epi32(static_cast<int>(four));
    const __m256i pairs =
        _mm256_maddubs_epi16(weights.magnitudes, _mm256_sign_epi8(inputs, weights.values));
    return sums + reinterpret_cast<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }

  static void keep_int8(Int8Weights& weights) { keep(weights.values); }
};

}  // namespace

KernelSet avx2_kernels() {
  return instantiate<Avx2>("avx2");
}

}  // namespace infersweep::kernels::cpu
