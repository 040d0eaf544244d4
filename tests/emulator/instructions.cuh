#pragma once

// The emulator's side of gpu/device/vendor.cuh. The build sets EMULATED_LANES and the GPU_HAS_
// macro.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <stdexcept>
#include <utility>

#include "emulator/image.hpp"
#include "emulator/matrix_instructions.hpp"

#define GPU_FUNCTION inline
#define GPU_UNROLL
#define GPU_UNROLL_BY(count)
#define GPU_KERNEL(name, Arguments, threads)                                           \
  void name##_body(const Arguments& arguments);                                        \
  extern "C" [[gnu::visibility("default")]] const emulator::Kernel name{               \
      [](const void* memory) { name##_body(*static_cast<const Arguments*>(memory)); }, \
      sizeof(Arguments), threads};                                                     \
  void name##_body(const Arguments& arguments)

#define GPU_KERNEL_FOR_BLOCKS(name, Arguments, threads, blocks) GPU_KERNEL(name, Arguments, threads)

#include "gpu/device/words.cuh"

namespace infersweep::kernels::gpu {

inline constexpr int lanes = EMULATED_LANES;

inline int thread_index() {
  return emulator::position.thread;
}

inline int warp_index() {
  return emulator::position.thread / lanes;
}

inline int block_index() {
  return emulator::position.block;
}

inline Piece* shared_memory() {
  return emulator::position.shared;
}

inline void barrier(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  emulator::barrier(file, line);
}

template <class Value>
Value shuffle(const Value& value, int lane) {
  struct Exchange {
    Value offered;
    int source;
    Value received;
  };
  Exchange exchange{value, lane, {}};
  emulator::execute(
      [](void* const* operands, int /*lanes*/, const emulator::Behaviour& /*behaviour*/) {
        for (int index = 0; index < lanes; ++index) {
          auto& own = *static_cast<Exchange*>(operands[index]);
          if (own.source < 0 || own.source >= lanes) {
            throw std::runtime_error("a shuffle names a lane that the warp does not have");
          }
          own.received = static_cast<Exchange*>(operands[own.source])->offered;
        }
      },
      &exchange);
  return exchange.received;
}

template <class Value>
Value shuffle_xor(const Value& value, int mask) {
  return shuffle(value, (thread_index() % lanes) ^ mask);
}

inline bool any_lane(bool condition) {
  emulator::execute(
      [](void* const* operands, int /*lanes*/, const emulator::Behaviour& /*behaviour*/) {
        const std::span all(operands, lanes);
        const bool any =
            std::ranges::any_of(all, [](void* own) { return *static_cast<bool*>(own); });
        std::ranges::for_each(all, [=](void* own) { *static_cast<bool*>(own) = any; });
      },
      &condition);
  return condition;
}

/// Hardware flushes results that are too small to be normal.
inline float fast_exp2(float value) {
  return value < -126 ? 0 : std::exp2(value);
}

inline float fast_log2(float value) {
  return std::log2(value);
}

inline float fast_inverse(float value) {
  return 1 / value;
}

inline float fast_max(float left, float right) {
  return std::fmax(left, right);
}

inline float inverse_root(float value) {
  return 1 / std::sqrt(value);
}

inline float sin_turns(float turns) {
  return std::sin(2 * std::numbers::pi_v<float> * turns);
}

inline float cos_turns(float turns) {
  return std::cos(2 * std::numbers::pi_v<float> * turns);
}

inline std::uint32_t pack_bf16(float low, float high) {
  return to_bf16(low).bits | static_cast<std::uint32_t>(to_bf16(high).bits) << 16U;
}

inline std::uint32_t pack_weights(float low, float high) {
  return pack_bf16(low, high);
}

inline std::uint32_t scale_pair(std::uint32_t word, float factor) {
#ifdef GPU_HAS_MMA
  const auto scaled = [&](std::uint32_t bits) {
    return std::bit_cast<float>(bits) * to_float(to_bf16(factor));
  };
  return pack_bf16(scaled(word << 16U), scaled(word & 0xFFFF0000U));
#else
  return scale_pair_as_floats(word, factor);
#endif
}

inline std::uint32_t shift_and_scale_pair(std::uint32_t word, float shift, float factor) {
#ifdef GPU_HAS_MMA
  const auto shifted = [&](std::uint32_t bits) { return std::bit_cast<float>(bits) + shift; };
  return scale_pair(pack_bf16(shifted(word << 16U), shifted(word & 0xFFFF0000U)), factor);
#else
  return shift_and_scale_pair_as_floats(word, shift, factor);
#endif
}

inline int atomic_add(int* target, int count) {
  return std::exchange(*target, *target + count);
}

inline float byte_to_float(std::uint32_t word, int byte, float offset) {
  return static_cast<float>(word >> (8 * byte) & 0xFFU) - offset;
}

inline std::uint32_t high_halves(std::uint32_t low, std::uint32_t high) {
  return low >> 16U | (high & 0xFFFF0000U);
}

inline std::uint32_t opaque(std::uint32_t word) {
  return word;
}

inline void pin(float& /*value*/) {}

inline void scheduling_fence() {}

inline void prefetch_line(const void* /*line*/) {}

template <class Words>
Words load_once(const Words* source) {
  return *source;
}

inline void execute(emulator::WarpInstruction instruction, emulator::Registers registers) {
  emulator::execute(instruction, &registers);
}

inline void mma_m16n8k16(float (&sums)[4], const std::uint32_t (&a)[4],
                         const std::uint32_t (&b)[2]) {
  execute(emulator::mma_m16n8k16, {a, b, sums});
}

inline void mfma_16x16x16(float (&sums)[4], const std::uint32_t (&a)[2],
                          const std::uint32_t (&b)[2]) {
  execute(emulator::mfma_16x16x16, {a, b, sums});
}

inline void mfma_16x16x32(float (&sums)[4], const std::uint32_t (&a)[4],
                          const std::uint32_t (&b)[4]) {
  execute(emulator::mfma_16x16x32, {a, b, sums});
}

inline void wmma_16x16x16(float (&sums)[8], const Piece (&a)[2], const Piece (&b)[2]) {
  execute(emulator::wmma_16x16x16, {a, b, sums});
}

inline void mma_m16n8k32_fp8(float (&sums)[4], const std::uint32_t (&a)[4],
                             const std::uint32_t (&b)[2]) {
  execute(emulator::mma_m16n8k32_fp8, {a, b, sums});
}

template <WeightFormat Format>
void mma_m16n8k64_fp4(float (&sums)[4], const std::uint32_t (&a)[4], std::uint32_t a_scales,
                      const std::uint32_t (&b)[2], std::uint32_t b_scales) {
  execute(
      Format == WeightFormat::nvfp4 ? emulator::mma_m16n8k64_nvfp4 : emulator::mma_m16n8k64_mxfp4,
      {a, b, sums, a_scales, b_scales});
}

inline void mfma_16x16x32_fnuz(float (&sums)[4], const std::uint32_t (&a)[2],
                               const std::uint32_t (&b)[2]) {
  execute(emulator::mfma_16x16x32_fnuz, {a, b, sums});
}

inline void mfma_16x16x128_fp8(float (&sums)[4], const Piece (&a)[2], const Piece (&b)[2]) {
  execute(emulator::mfma_16x16x128_fp8, {a, b, sums});
}

inline void mfma_16x16x128_mxfp4(float (&sums)[4], const Piece& a, std::uint32_t a_scale,
                                 const Piece& b, std::uint32_t b_scale) {
  execute(emulator::mfma_16x16x128_mxfp4, {&a, &b, sums, a_scale, b_scale});
}

inline Piece ldmatrix_x4_transposed(const Piece* shared_row) {
  emulator::MatrixLoad load{.row = *shared_row};
  emulator::execute(emulator::ldmatrix_x4_transposed, &load);
  return load.received;
}

inline Piece ldmatrix_x4(const Piece* shared_row) {
  emulator::MatrixLoad load{.row = *shared_row};
  emulator::execute(emulator::ldmatrix_x4, &load);
  return load.received;
}

inline void cp_async(Piece* shared_target, const Piece* source) {
  if ((reinterpret_cast<std::uintptr_t>(shared_target) | reinterpret_cast<std::uintptr_t>(source)) %
          sizeof(Piece) !=
      0) {
    __builtin_trap();
  }
  emulator::start_copy(shared_target, source);
}

inline void cp_async_wait_all() {
  emulator::wait_for_copies();
}

}  // namespace infersweep::kernels::gpu
