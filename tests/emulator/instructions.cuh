#pragma once

// The emulator's side of gpu/device/vendor.cuh. The build sets EMULATED_LANES and the GPU_HAS_
// macro.

#include <cmath>
#include <numbers>
#include <stdexcept>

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

inline float byte_to_float(std::uint32_t word, int byte, float offset) {
  return static_cast<float>(word >> (8 * byte) & 0xFFU) - offset;
}

inline std::uint32_t high_halves(std::uint32_t low, std::uint32_t high) {
  return low >> 16U | (high & 0xFFFF0000U);
}

inline void scheduling_fence() {}

inline void prefetch_line(const Piece* /*line*/) {}

inline Piece load_once(const Piece* source) {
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
