#pragma once

// The vendors' matrix instructions, D = A x B + C, as WarpInstructions. Each operand is a
// Registers.

#include <cstdint>

#include "emulator/grid.hpp"

namespace infersweep::emulator {

/// One lane's registers. A and B hold their values from the low bits up.
struct Registers {
  const void* a;
  const void* b;
  float* sums;
  std::uint32_t a_scales = 0;
  std::uint32_t b_scales = 0;
};

void mma_m16n8k16(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x16(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x32(void* const* operands, int lanes, const Behaviour& behaviour);
void wmma_16x16x16(void* const* operands, int lanes, const Behaviour& behaviour);

void mma_m16n8k32_fp8(void* const* operands, int lanes, const Behaviour& behaviour);
void mma_m16n8k64_nvfp4(void* const* operands, int lanes, const Behaviour& behaviour);
void mma_m16n8k64_mxfp4(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x32_fnuz(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x128_fp8(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x128_mxfp4(void* const* operands, int lanes, const Behaviour& behaviour);

/// A lane's operand of ldmatrix.
struct MatrixLoad {
  Piece row;  ///< What the lane's address points at.
  Piece received;
};

void ldmatrix_x4(void* const* operands, int lanes, const Behaviour& behaviour);
void ldmatrix_x4_transposed(void* const* operands, int lanes, const Behaviour& behaviour);

}  // namespace infersweep::emulator
