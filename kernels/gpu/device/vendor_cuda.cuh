#pragma once

// NVIDIA's side of vendor.cuh.

#include "gpu/layouts.hpp"

#define GPU_FUNCTION __device__ __forceinline__
#define GPU_UNROLL _Pragma("unroll")
#define GPU_PRAGMA(text) _Pragma(#text)
#define GPU_UNROLL_BY(count) GPU_PRAGMA(unroll count)
#define GPU_KERNEL(name, Arguments, threads) \
  extern "C" __global__ void __launch_bounds__(threads, 1) name(const Arguments arguments)

#if __CUDA_ARCH__ >= 800 && !defined(INFERSWEEP_PORTABLE_TILES)
#define GPU_HAS_MMA
#endif

#include "gpu/device/words.cuh"

namespace infersweep::kernels::gpu {

inline constexpr int lanes = 32;
inline constexpr unsigned all_lanes = 0xFFFFFFFFU;

GPU_FUNCTION int thread_index() {
  return static_cast<int>(threadIdx.x);
}

GPU_FUNCTION int warp_index() {
  return static_cast<int>(threadIdx.x / lanes);
}

GPU_FUNCTION int block_index() {
  return static_cast<int>(blockIdx.x);
}

GPU_FUNCTION Piece* shared_memory() {
  extern __shared__ Piece memory[];
  return memory;
}

GPU_FUNCTION void barrier() {
  __syncthreads();
}

template <class Value>
GPU_FUNCTION Value shuffle(const Value& value, int lane) {
  return move_words(value, [=](std::uint32_t word) { return __shfl_sync(all_lanes, word, lane); });
}

template <class Value>
GPU_FUNCTION Value shuffle_xor(const Value& value, int mask) {
  return move_words(value,
                    [=](std::uint32_t word) { return __shfl_xor_sync(all_lanes, word, mask); });
}

GPU_FUNCTION float fast_exp2(float value) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
  return result;
}

GPU_FUNCTION float fast_log2(float value) {
  return __log2f(value);
}

GPU_FUNCTION float fast_inverse(float value) {
  return __fdividef(1, value);
}

GPU_FUNCTION float fast_max(float left, float right) {
  return fmaxf(left, right);
}

GPU_FUNCTION float inverse_root(float value) {
  return rsqrtf(value);
}

GPU_FUNCTION float sin_turns(float turns) {
  return sinpif(2 * turns);
}

GPU_FUNCTION float cos_turns(float turns) {
  return cospif(2 * turns);
}

GPU_FUNCTION std::uint32_t pack_bf16(float low, float high) {
#ifdef GPU_HAS_MMA
  std::uint32_t word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
#else
  return to_bf16(low).bits | static_cast<std::uint32_t>(to_bf16(high).bits) << 16U;
#endif
}

/// Through the mantissa of 2^23, since the conversion instruction cannot keep up with memory.
GPU_FUNCTION float byte_to_float(std::uint32_t word, int byte, float offset) {
  return __uint_as_float(__byte_perm(word, 0x4B000000U, 0x7650U + byte)) - (0x1p23F + offset);
}

GPU_FUNCTION std::uint32_t high_halves(std::uint32_t low, std::uint32_t high) {
  return __byte_perm(low, high, 0x7632U);
}

/// The assembler reorders across anything weaker, and drops even this where it can prove that the
/// warp has not diverged.
GPU_FUNCTION void scheduling_fence() {
  __syncwarp();
}

GPU_FUNCTION void prefetch_line(const Piece* line) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(line)));
}

/// Bypasses L1, which is left to the activations. A load marked .nc would ignore the fence.
GPU_FUNCTION Piece load_once(const Piece* source) {
  Piece piece;
  asm volatile("ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(piece.words[0]), "=r"(piece.words[1]), "=r"(piece.words[2]),
                 "=r"(piece.words[3])
               : "l"(__cvta_generic_to_global(source)));
  return piece;
}

#ifdef GPU_HAS_MMA

GPU_FUNCTION void mma_m16n8k16(float (&sums)[4], const std::uint32_t (&a)[4],
                               const std::uint32_t (&b)[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// Lane l names row l % 8 of matrix l / 8, and gets word l % 4 of row l / 4 of each matrix.
GPU_FUNCTION Piece ldmatrix_x4(const Piece* shared_row) {
  const auto source = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared_row));
  Piece piece;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(piece.words[0]), "=r"(piece.words[1]), "=r"(piece.words[2]),
                 "=r"(piece.words[3])
               : "r"(source)
               : "memory");
  return piece;
}

GPU_FUNCTION void cp_async(Piece* shared_target, const Piece* source) {
  const auto target = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared_target));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(target), "l"(__cvta_generic_to_global(source))
               : "memory");
}

GPU_FUNCTION void cp_async_wait_all() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

#endif

}  // namespace infersweep::kernels::gpu
