#pragma once

// AMD's side of vendor.cuh. It uses Clang's builtins and no ROCm header or device library, so the
// same code comes out of ROCm's compiler and of a distribution's.

#include "gpu/layouts.hpp"

#define GPU_FUNCTION __attribute__((device, always_inline)) inline
#define GPU_UNROLL _Pragma("unroll")
#define GPU_PRAGMA(text) _Pragma(#text)
#define GPU_UNROLL_BY(count) GPU_PRAGMA(unroll count)
#define GPU_KERNEL(name, Arguments, threads)                                             \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void name( \
      const Arguments arguments)

// These chips' lanes hold half as much of a tile, or have registers for those blocks anyway.
#define GPU_KERNEL_FOR_BLOCKS(name, Arguments, threads, blocks) GPU_KERNEL(name, Arguments, threads)

#ifndef INFERSWEEP_PORTABLE_TILES
#if defined(__gfx950__)
#define GPU_HAS_MFMA 32  // The depth of one instruction.
#define GPU_HAS_FP8
#define GPU_HAS_MXFP4
#elif defined(__gfx942__)
#define GPU_HAS_MFMA 16
#define GPU_HAS_FP8
#elif defined(__gfx90a__)
#define GPU_HAS_MFMA 16
#elif defined(__GFX11__)
#define GPU_HAS_WMMA
#endif
#endif

#include "gpu/device/words.cuh"

namespace infersweep::kernels::gpu {

#if defined(__GFX8__) || defined(__GFX9__)
inline constexpr int lanes = 64;
#else
inline constexpr int lanes = 32;
#endif

GPU_FUNCTION int thread_index() {
  return static_cast<int>(__builtin_amdgcn_workitem_id_x());
}

/// Reading it from one lane tells the compiler that the whole warp branches alike on it.
GPU_FUNCTION int warp_index() {
  return __builtin_amdgcn_readfirstlane(thread_index() / lanes);
}

GPU_FUNCTION int block_index() {
  return static_cast<int>(__builtin_amdgcn_workgroup_id_x());
}

GPU_FUNCTION Piece* shared_memory() {
  extern __attribute__((shared)) Piece memory[];
  return memory;
}

GPU_FUNCTION void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class Value>
GPU_FUNCTION Value shuffle(const Value& value, int lane) {
  return move_words(value, [=](std::uint32_t word) {
    const int byte_address = lane * 4;
    return __builtin_amdgcn_ds_bpermute(byte_address, static_cast<int>(word));
  });
}

template <class Value>
GPU_FUNCTION Value shuffle_xor(const Value& value, int mask) {
  return shuffle(value, (thread_index() & (lanes - 1)) ^ mask);
}

GPU_FUNCTION bool any_lane(bool condition) {
#if defined(__GFX8__) || defined(__GFX9__)
  return __builtin_amdgcn_ballot_w64(condition) != 0;
#else
  return __builtin_amdgcn_ballot_w32(condition) != 0;
#endif
}

GPU_FUNCTION float fast_exp2(float value) {
  return __builtin_amdgcn_exp2f(value);
}

GPU_FUNCTION float fast_log2(float value) {
  return __builtin_amdgcn_logf(value);  // v_log_f32 is to base 2.
}

GPU_FUNCTION float fast_inverse(float value) {
  return __builtin_amdgcn_rcpf(value);
}

GPU_FUNCTION float fast_max(float left, float right) {
  return __builtin_fmaxf(left, right);
}

GPU_FUNCTION float inverse_root(float value) {
  return __builtin_amdgcn_rsqf(value);
}

GPU_FUNCTION float sin_turns(float turns) {
  return __builtin_amdgcn_sinf(turns);  // v_sin_f32 takes whole turns, not radians.
}

GPU_FUNCTION float cos_turns(float turns) {
  return __builtin_amdgcn_cosf(turns);
}

GPU_FUNCTION std::uint32_t pack_bf16(float low, float high) {
#if GPU_HAS_MFMA == 32
  using Pair = __bf16 __attribute__((ext_vector_type(2)));
  return __builtin_bit_cast(std::uint32_t,
                            Pair{static_cast<__bf16>(low), static_cast<__bf16>(high)});
#else
  return to_bf16(low).bits | static_cast<std::uint32_t>(to_bf16(high).bits) << 16U;
#endif
}

GPU_FUNCTION std::uint32_t pack_weights(float low, float high) {
#if GPU_HAS_MFMA == 32
  return pack_bf16(low, high);
#else
  // Rounding ties to even would take four more instructions for each.
  return __builtin_amdgcn_perm(__builtin_bit_cast(std::uint32_t, high) + 0x8000U,
                               __builtin_bit_cast(std::uint32_t, low) + 0x8000U, 0x07060302U);
#endif
}

GPU_FUNCTION std::uint32_t scale_pair(std::uint32_t word, float factor) {
  return scale_pair_as_floats(word, factor);
}

GPU_FUNCTION std::uint32_t shift_and_scale_pair(std::uint32_t word, float shift, float factor) {
  return shift_and_scale_pair_as_floats(word, shift, factor);
}

GPU_FUNCTION int atomic_add(int* target, int count) {
  return __hip_atomic_fetch_add(target, count, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

GPU_FUNCTION float byte_to_float(std::uint32_t word, int byte, float offset) {
  return static_cast<float>(word >> (8 * byte) & 0xFFU) - offset;
}

GPU_FUNCTION std::uint32_t high_halves(std::uint32_t low, std::uint32_t high) {
  return low >> 16U | (high & 0xFFFF0000U);
}

GPU_FUNCTION std::uint32_t opaque(std::uint32_t word) {
  asm("" : "+v"(word));
  return word;
}

/// Clang moves a product past a branch to its first use, and keeps all its operands until then.
GPU_FUNCTION void pin(float& value) {
  asm volatile("" : "+v"(value));
}

GPU_FUNCTION void scheduling_fence() {
  asm volatile("" ::: "memory");
  __builtin_amdgcn_sched_barrier(0);
}

/// These chips have no such instruction, but this compiler starts loads early by itself.
GPU_FUNCTION void prefetch_line(const void* /*line*/) {}

/// An ordinary load: a lane's next one wants the rest of the same cache line.
template <class Words>
GPU_FUNCTION Words load_once(const Words* source) {
  return *source;
}

template <class Element, int Count>
using Vector = Element __attribute__((ext_vector_type(Count)));

template <class Element, int Count, class Source>
GPU_FUNCTION Vector<Element, Count> as_vector(const Source& source) {
  return __builtin_bit_cast(Vector<Element, Count>, source);
}

template <int Count, class Result>
GPU_FUNCTION void assign(float (&sums)[Count], Result result) {
  GPU_UNROLL
  for (int index = 0; index < Count; ++index) {
    sums[index] = result[index];
  }
}

#if GPU_HAS_MFMA == 32

GPU_FUNCTION void mfma_16x16x32(float (&sums)[4], const std::uint32_t (&a)[4],
                                const std::uint32_t (&b)[4]) {
  assign(sums, __builtin_amdgcn_mfma_f32_16x16x32_bf16(
                   as_vector<__bf16, 8>(a), as_vector<__bf16, 8>(b), as_vector<float, 4>(sums),
                   /*cbsz=*/0, /*abid=*/0, /*blgp=*/0));
}

/// In that instruction's numbering of formats.
inline constexpr int mfma_e4m3 = 0;
inline constexpr int mfma_e2m1 = 4;

/// Each lane's values are multiplied by the low byte of its scale, as E8M0.
template <int Format>
GPU_FUNCTION void mfma_scaled(float (&sums)[4], const Piece (&a)[2], std::uint32_t a_scale,
                              const Piece (&b)[2], std::uint32_t b_scale) {
  assign(sums,
         __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
             as_vector<int, 8>(a), as_vector<int, 8>(b), as_vector<float, 4>(sums), Format, Format,
             /*opsel_a=*/0, static_cast<int>(a_scale), /*opsel_b=*/0, static_cast<int>(b_scale)));
}

GPU_FUNCTION void mfma_16x16x128_fp8(float (&sums)[4], const Piece (&a)[2], const Piece (&b)[2]) {
  // A scale of one in every byte, whichever the chip takes from a constant.
  constexpr std::uint32_t one = 0x7F7F7F7FU;
  mfma_scaled<mfma_e4m3>(sums, a, one, b, one);
}

GPU_FUNCTION void mfma_16x16x128_mxfp4(float (&sums)[4], const Piece& a, std::uint32_t a_scale,
                                       const Piece& b, std::uint32_t b_scale) {
  mfma_scaled<mfma_e2m1>(sums, {a, Piece{}}, a_scale, {b, Piece{}}, b_scale);
}

#elif GPU_HAS_MFMA == 16

#ifdef GPU_HAS_FP8
GPU_FUNCTION void mfma_16x16x32_fnuz(float (&sums)[4], const std::uint32_t (&a)[2],
                                     const std::uint32_t (&b)[2]) {
  assign(sums, __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(
                   __builtin_bit_cast(long, a), __builtin_bit_cast(long, b),
                   as_vector<float, 4>(sums), /*cbsz=*/0, /*abid=*/0, /*blgp=*/0));
}
#endif

GPU_FUNCTION void mfma_16x16x16(float (&sums)[4], const std::uint32_t (&a)[2],
                                const std::uint32_t (&b)[2]) {
  assign(sums, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(
                   as_vector<short, 4>(a), as_vector<short, 4>(b), as_vector<float, 4>(sums),
                   /*cbsz=*/0, /*abid=*/0, /*blgp=*/0));
}

#elif defined(GPU_HAS_WMMA)

GPU_FUNCTION void wmma_16x16x16(float (&sums)[8], const Piece (&a)[2], const Piece (&b)[2]) {
  assign(sums, __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(
                   as_vector<short, 16>(a), as_vector<short, 16>(b), as_vector<float, 8>(sums)));
}

#endif

}  // namespace infersweep::kernels::gpu
