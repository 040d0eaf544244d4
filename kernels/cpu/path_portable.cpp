// No intrinsics: the compiler maps these 128-bit vectors onto SSE2, NEON or plain scalars.

#include "cpu/simd/instantiate.hpp"

namespace infersweep::kernels::cpu {
namespace {

struct Portable {
  static constexpr int lanes = 4;
  static constexpr int accumulators = 8;
  static constexpr int int8_accumulators = 4;
  static constexpr int bf16_tile_rows = 4;
  static constexpr int int8_tile_rows = 4;
  static constexpr int int8_weight_offset = 0;

  using Floats [[gnu::vector_size(16)]] = float;
  using Ints [[gnu::vector_size(16)]] = std::int32_t;
  using Words [[gnu::vector_size(16)]] = std::uint32_t;
  using Halves [[gnu::vector_size(8)]] = std::uint16_t;
  using Bytes [[gnu::vector_size(4)]] = std::uint8_t;
  using Operand = float;

  // A group's sum stays below 2^24, so floats hold it exactly, and unlike 32-bit integers they
  // have a vector multiply everywhere.
  using Int8Sums = Floats;

  struct Int8Weights {
    Floats bytes[4];
  };

  static Floats fma(Floats left, Floats right, Floats sum) { return left * right + sum; }
  static Words widen(Halves halves) { return __builtin_convertvector(halves, Words); }
  static Words widen_bytes(Bytes bytes) { return __builtin_convertvector(bytes, Words); }
  static Floats start_int8(std::int32_t /*correction*/) { return Floats{}; }

  static Int8Weights unpack_int8(Words words) {
    Int8Weights weights;
    INFERSWEEP_UNROLL
    for (int byte = 0; byte < 4; ++byte) {
      const Ints values = reinterpret_cast<Ints>(words << (24 - 8 * byte)) >> 24;
      weights.bytes[byte] = __builtin_convertvector(values, Floats);
    }
    return weights;
  }

  static Floats dot_int8(Floats sums, const Int8Weights& weights, std::uint32_t four) {
    const Int8Weights inputs = unpack_int8(Words{} + four);
    return sums + ((weights.bytes[0] * inputs.bytes[0] + weights.bytes[1] * inputs.bytes[1]) +
                   (weights.bytes[2] * inputs.bytes[2] + weights.bytes[3] * inputs.bytes[3]));
  }

  static void keep_int8(Int8Weights& weights) {
    INFERSWEEP_UNROLL
    for (Floats& values : weights.bytes) {
      keep(values);
    }
  }
};

}  // namespace

KernelSet portable_kernels() {
  return instantiate<Portable>("portable");
}

}  // namespace infersweep::kernels::cpu
