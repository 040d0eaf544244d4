#pragma once

// The only place where kernels learn what they are compiled for. Each of the three headers gives:
//
//   GPU_FUNCTION, GPU_UNROLL, GPU_UNROLL_BY(count)
//   GPU_KERNEL(name, Arguments, most threads) { ... arguments ... }
//   GPU_KERNEL_FOR_BLOCKS(..., blocks)                  so many share a compute unit's registers
//   lanes, thread_index(), warp_index(), block_index(), shared_memory(), barrier()
//   shuffle(value, lane), shuffle_xor(value, mask)      for every lane of a warp together
//   any_lane(condition)                                 likewise
//   fast_exp2, fast_log2, fast_inverse, fast_max, inverse_root, sin_turns, cos_turns
//   pack_bf16(low, high), high_halves(low, high), byte_to_float(word, byte, offset)
//   pack_weights(low, high)                             as pack_bf16, for values below 2^127
//   scale_pair(word, factor)                            both bf16, subnormal ones too
//   shift_and_scale_pair(word, shift, factor)           adds `shift` first, which must be exact
//   atomic_add(shared, count)                           returns what it held
//   opaque(word)                                        the compiler cannot see how it was made
//   pin(value)                                          it is computed by this point
//   scheduling_fence()                                  the compiler moves no load across it
//   load_once(piece), prefetch_line(piece)              for memory that is read once
//
// and at most one of GPU_HAS_MMA, GPU_HAS_MFMA and GPU_HAS_WMMA, with that chip's instructions.
// GPU_HAS_FP8, GPU_HAS_NVFP4 and GPU_HAS_MXFP4 add those for narrower operands.
// INFERSWEEP_PORTABLE_TILES withholds them all, for the kernels that the engine falls back to.

#if defined(INFERSWEEP_EMULATED_TILES)
#include "emulator/instructions.cuh"
#elif defined(__HIP__)
#include "gpu/device/vendor_hip.cuh"
#else
#include "gpu/device/vendor_cuda.cuh"
#endif

#include "gpu/arguments.hpp"

#define GPU_NO_UNROLL GPU_UNROLL_BY(1)

namespace infersweep::kernels::gpu {

inline constexpr float infinity = __builtin_huge_valf();

GPU_FUNCTION int lane_index() {
  return thread_index() & (lanes - 1);
}

/// The block's shared memory, which starts out undefined.
template <class Layout>
GPU_FUNCTION Layout* shared() {
  return reinterpret_cast<Layout*>(shared_memory());
}

template <class Number>
GPU_FUNCTION constexpr Number smaller(Number left, Number right) {
  return right < left ? right : left;
}

template <class Number>
GPU_FUNCTION constexpr Number larger(Number left, Number right) {
  return left < right ? right : left;
}

/// A kernel calls this while the one before it may still run, so it must neither read what kernels
/// write, nor write anything. Arguments that have something to prefetch overload it.
template <class Arguments>
GPU_FUNCTION void while_waiting(const Arguments& /*arguments*/) {}

GPU_FUNCTION float fast_exp(float value) {
  return fast_exp2(value * log2_e);
}

GPU_FUNCTION float sigmoid(float value) {
  return fast_inverse(1 + fast_exp(-value));
}

GPU_FUNCTION Bf16 round_to_bf16(float value) {
  return {static_cast<std::uint16_t>(pack_bf16(value, 0))};
}

GPU_FUNCTION float low_bf16(std::uint32_t word) {
  return __builtin_bit_cast(float, word << 16U);
}

GPU_FUNCTION float high_bf16(std::uint32_t word) {
  return __builtin_bit_cast(float, word & 0xFFFF0000U);
}

GPU_FUNCTION float value_in(const Piece& values, int index) {
  return index % 2 == 0 ? low_bf16(values.words[index / 2]) : high_bf16(values.words[index / 2]);
}

GPU_FUNCTION float float_in(const Piece& floats, int index) {
  return __builtin_bit_cast(float, floats.words[index]);
}

/// Rounds `value(0)` to `value(7)`.
template <class Value>
GPU_FUNCTION Piece rounded_piece(Value value) {
  Piece piece;
  GPU_UNROLL
  for (int word = 0; word < 4; ++word) {
    piece.words[word] = pack_bf16(value(2 * word), value(2 * word + 1));
  }
  return piece;
}

GPU_FUNCTION Piece piece_of(const float (&floats)[4]) {
  Piece piece;
  GPU_UNROLL
  for (int index = 0; index < 4; ++index) {
    piece.words[index] = __builtin_bit_cast(std::uint32_t, floats[index]);
  }
  return piece;
}

}  // namespace infersweep::kernels::gpu
