// AVX2 with FMA: x86 processors since 2013.

#include <immintrin.h>

#include "cpu/simd/instantiate.hpp"

namespace infersweep::kernels::cpu {
namespace {

struct Avx2 {
  static constexpr int lanes = 8;
  static constexpr int accumulators = 12;
  static constexpr int int8_accumulators = 12;
  static constexpr int bf16_tile_rows = 6;
  static constexpr int int8_tile_rows = 6;
  static constexpr int int8_weight_offset = 0;

  using Floats [[gnu::vector_size(32)]] = float;
  using Ints [[gnu::vector_size(32)]] = std::int32_t;
  using Words [[gnu::vector_size(32)]] = std::uint32_t;
  using Halves [[gnu::vector_size(16)]] = std::uint16_t;
  using Bytes [[gnu::vector_size(8)]] = std::uint8_t;
  using Operand = float;

  static Floats fma(Floats left, Floats right, Floats sum) {
    return _mm256_fmadd_ps(left, right, sum);
  }

  /// With a constant, GCC would compare and blend.
  static Floats larger(Floats left, Floats right) { return _mm256_max_ps(left, right); }

  static Words widen(Halves halves) {
    return reinterpret_cast<Words>(_mm256_cvtepu16_epi32(reinterpret_cast<__m128i>(halves)));
  }

  static Words widen_bytes(Bytes bytes) {
    const __m128i low = _mm_cvtsi64_si128(reinterpret_cast<std::int64_t>(bytes));
    return reinterpret_cast<Words>(_mm256_cvtepu8_epi32(low));
  }

  // The 8-bit multiply saturates unless signs are first moved about, and then it is a third slower
  // than the 16-bit one.

  static Words raise_low_bytes(Words words) {
    return reinterpret_cast<Words>(_mm256_slli_epi16(reinterpret_cast<__m256i>(words), 8));
  }

  /// In assembly, because a tile has no register to spare for the mask.
  static Words keep_high_bytes(Words words) {
    static constexpr Words mask = Words{} + 0xFF00FF00;
    asm("vpand %1, %0, %0" : "+x"(words) : "m"(mask));
    return words;
  }

  static Ints multiply_int16(Words weights, Words pair) {
    return reinterpret_cast<Ints>(
        _mm256_madd_epi16(reinterpret_cast<__m256i>(weights), reinterpret_cast<__m256i>(pair)));
  }

  /// In assembly, because GCC would regroup the additions and spill the products.
  static Ints dot_int16(Ints sums, Words weights, Words pair) {
    Ints products;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+x"(sums), "=x"(products)
                 : "x"(weights), "xm"(pair));
    return sums;
  }

  /// Moves the low or the high byte of each 16-bit half to bits 4 to 11, and extends its sign. The
  /// caller must mask bits 0 to 3. The multiplication takes the place of two shifts.
  static Words centre_bytes(Words words, bool is_high) {
    const auto bytes = reinterpret_cast<__m256i>(words);
    return reinterpret_cast<Words>(is_high ? _mm256_srai_epi16(bytes, 4)
                                           : _mm256_maddubs_epi16(_mm256_set1_epi16(16), bytes));
  }

  /// Returns the value of the code in the low half of each byte, which in FP4 is doubled.
  template <WeightFormat Format>
  static Words code_bytes(Words words) {
    const __m128i table =
        Format == WeightFormat::int4
            ? _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1)
            : _mm_setr_epi8(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12);
    return reinterpret_cast<Words>(_mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(table), reinterpret_cast<__m256i>(words & 0x0F0F0F0F)));
  }
};

}  // namespace

/// A tile of twelve sums needs all sixteen registers. GCC would spill sums, unless each operand is
/// tied to the register of the one before it and the order is fixed.
template <>
struct Widening<Avx2> {
  using Floats = Avx2::Floats;

  INFERSWEEP_INLINE static void load_half(Floats& weights, const std::byte* address, int half) {
    static constexpr Avx2::Words mask = Avx2::Words{} + 0xFFFF0000;
    const auto& words = *reinterpret_cast<const __m256i_u*>(address);
    if (half == 0) {
      asm volatile("vmovdqu %1, %0\n\tvpslld $16, %0, %0" : "+x"(weights) : "m"(words));
    } else {
      asm volatile("vmovdqu %1, %0\n\tvpand %2, %0, %0" : "+x"(weights) : "m"(words), "m"(mask));
    }
  }

  INFERSWEEP_INLINE static void broadcast(Floats& input, const std::byte* address) {
    asm volatile("vbroadcastss %1, %0"
                 : "+x"(input)
                 : "m"(*reinterpret_cast<const float*>(address)));
  }

  INFERSWEEP_INLINE static void accumulate(Floats& sums, Floats left, Floats right) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right));
  }
};

KernelSet avx2_kernels() {
  return instantiate<Avx2>("avx2");
}

}  // namespace infersweep::kernels::cpu
