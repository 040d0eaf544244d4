#pragma once

// NVIDIA's side of vendor.cuh.

#include "gpu/layouts.hpp"

#define GPU_FUNCTION __device__ __forceinline__
#define GPU_UNROLL _Pragma("unroll")
#define GPU_PRAGMA(text) _Pragma(#text)
#define GPU_UNROLL_BY(count) GPU_PRAGMA(unroll count)
#define GPU_KERNEL(name, Arguments, threads) GPU_KERNEL_FOR_BLOCKS(name, Arguments, threads, 1)

// Portable tiles need more registers, and are too slow for the number of blocks to matter.
#ifdef INFERSWEEP_PORTABLE_TILES
#define GPU_BOUNDS(threads, blocks) __launch_bounds__(threads, 1)
#else
#define GPU_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
#endif

// From Hopper on, a kernel lets the next one start at once, which hides the latency of its launch.
// Every block then waits until the kernel before has ended and its writes can be seen.
#if __CUDA_ARCH__ >= 900
#define GPU_DEPENDENCY(action) asm volatile("griddepcontrol." action ";" ::: "memory")
#else
#define GPU_DEPENDENCY(action)
#endif

#define GPU_KERNEL_FOR_BLOCKS(name, Arguments, threads, blocks)                            \
  GPU_FUNCTION void name##_body(const Arguments& arguments);                               \
  extern "C" __global__ void GPU_BOUNDS(threads, blocks) name(const Arguments arguments) { \
    GPU_DEPENDENCY("launch_dependents");                                                   \
    while_waiting(arguments);                                                              \
    GPU_DEPENDENCY("wait");                                                                \
    name##_body(arguments);                                                                \
  }                                                                                        \
  GPU_FUNCTION void name##_body(const Arguments& arguments)

#if __CUDA_ARCH__ >= 800 && !defined(INFERSWEEP_PORTABLE_TILES)
#define GPU_HAS_MMA
// Hopper and the large Blackwell chips only imitate these with fp16 instructions.
#if __CUDA_ARCH__ / 100 == 12
#define GPU_HAS_FP8
#ifdef __CUDA_ARCH_FAMILY_SPECIFIC__
#define GPU_HAS_NVFP4
#define GPU_HAS_MXFP4
#endif
#endif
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

GPU_FUNCTION bool any_lane(bool condition) {
  return __any_sync(all_lanes, condition) != 0;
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

GPU_FUNCTION std::uint32_t pack_weights(float low, float high) {
  return pack_bf16(low, high);
}

GPU_FUNCTION std::uint32_t scale_pair(std::uint32_t word, float factor) {
#ifdef GPU_HAS_MMA
  constexpr std::uint32_t minus_zeros = 0x80008000U;
  asm("fma.rn.bf16x2 %0, %0, %1, %2;"
      : "+r"(word)
      : "r"(pack_bf16(factor, factor)), "r"(minus_zeros));
  return word;
#else
  return scale_pair_as_floats(word, factor);
#endif
}

/// One fused step would need shift * factor, which is not exact in bf16.
GPU_FUNCTION std::uint32_t shift_and_scale_pair(std::uint32_t word, float shift, float factor) {
#ifdef GPU_HAS_MMA
  const std::uint32_t shifts = (__float_as_uint(shift) >> 16U) * 0x10001U;
#if __CUDA_ARCH__ >= 900
  // These need no registers for constants, and the GEMM has none to spare.
  asm("add.rn.bf16x2 %0, %0, %1;" : "+r"(word) : "r"(shifts));
  asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(word) : "r"(pack_bf16(factor, factor)));
  return word;
#else
  constexpr std::uint32_t ones = 0x3F803F80U;
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(word) : "r"(ones), "r"(shifts));
  return scale_pair(word, factor);
#endif
#else
  return shift_and_scale_pair_as_floats(word, shift, factor);
#endif
}

GPU_FUNCTION int atomic_add(int* target, int count) {
  return atomicAdd(target, count);
}

/// Through the mantissa of 2^23, since the conversion instruction cannot keep up with memory.
GPU_FUNCTION float byte_to_float(std::uint32_t word, int byte, float offset) {
  return __uint_as_float(__byte_perm(word, 0x4B000000U, 0x7650U + byte)) - (0x1p23F + offset);
}

GPU_FUNCTION std::uint32_t high_halves(std::uint32_t low, std::uint32_t high) {
  return __byte_perm(low, high, 0x7632U);
}

GPU_FUNCTION std::uint32_t opaque(std::uint32_t word) {
  asm("" : "+r"(word));
  return word;
}

GPU_FUNCTION void pin(float& /*value*/) {}

/// The assembler reorders across anything weaker, and drops even this where it can prove that the
/// warp has not diverged.
GPU_FUNCTION void scheduling_fence() {
  __syncwarp();
}

GPU_FUNCTION void prefetch_line(const void* line) {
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

GPU_FUNCTION HalfPiece load_once(const HalfPiece* source) {
  HalfPiece piece;
  asm volatile("ld.global.L1::no_allocate.L2::128B.v2.u32 {%0, %1}, [%2];"
               : "=r"(piece.words[0]), "=r"(piece.words[1])
               : "l"(__cvta_generic_to_global(source)));
  return piece;
}

#ifdef GPU_HAS_MMA

#define MMA_OPERANDS "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}"
#define MMA_SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#define MMA_FACTORS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])

GPU_FUNCTION void mma_m16n8k16(float (&sums)[4], const std::uint32_t (&a)[4],
                               const std::uint32_t (&b)[2]) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 " MMA_OPERANDS ";"
               : MMA_SUMS
               : MMA_FACTORS);
}

#ifdef GPU_HAS_FP8
GPU_FUNCTION void mma_m16n8k32_fp8(float (&sums)[4], const std::uint32_t (&a)[4],
                                   const std::uint32_t (&b)[2]) {
  asm volatile("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 " MMA_OPERANDS ";"
               : MMA_SUMS
               : MMA_FACTORS);
}
#endif

#ifdef GPU_HAS_NVFP4
/// The scales are the low bytes of the first lanes of each four.
template <WeightFormat Format>
GPU_FUNCTION void mma_m16n8k64_fp4(float (&sums)[4], const std::uint32_t (&a)[4],
                                   std::uint32_t a_scales, const std::uint32_t (&b)[2],
                                   std::uint32_t b_scales) {
#define MMA_SCALED(vector, type)                                                \
  asm volatile("mma.sync.aligned.kind::mxf4nvf4.block_scale.scale_vec::" vector \
               ".m16n8k64.row.col.f32.e2m1.e2m1.f32." type " " MMA_OPERANDS     \
               ", %10, {0, 0}, %11, {0, 0};"                                    \
               : MMA_SUMS                                                       \
               : MMA_FACTORS, "r"(a_scales), "r"(b_scales))
  if constexpr (Format == WeightFormat::nvfp4) {
    MMA_SCALED("4X", "ue4m3");
  } else {
    MMA_SCALED("2X", "ue8m0");
  }
}
#endif

#define LDMATRIX_X4(function, form)                                                         \
  GPU_FUNCTION Piece function(const Piece* shared_row) {                                    \
    const auto source = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared_row));   \
    Piece piece;                                                                            \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(piece.words[0]), "=r"(piece.words[1]), "=r"(piece.words[2]),        \
                   "=r"(piece.words[3])                                                     \
                 : "r"(source)                                                              \
                 : "memory");                                                               \
    return piece;                                                                           \
  }

// Lane l names row l % 8 of matrix l / 8, and gets word l % 4 of row l / 4 of each matrix, or of
// its transpose.
LDMATRIX_X4(ldmatrix_x4, "")
LDMATRIX_X4(ldmatrix_x4_transposed, ".trans")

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
