#pragma once

// The vendors' matrix instructions, D = A x B + C, as WarpInstructions. Each operand is a
// Registers.

#include <cstdint>

#include "emulator/grid.hpp"

namespace infersweep::emulator {

/// One lane's registers. A and B hold two bf16 in each, the low half first.
struct Registers {
  const void* a;
  const void* b;
  float* sums;
};

void mma_m16n8k16(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x16(void* const* operands, int lanes, const Behaviour& behaviour);
void mfma_16x16x32(void* const* operands, int lanes, const Behaviour& behaviour);
void wmma_16x16x16(void* const* operands, int lanes, const Behaviour& behaviour);

/// A lane's operand of ldmatrix.
struct MatrixLoad {
  Piece row;  ///< What the lane's address points at.
  Piece received;
};

void ldmatrix_x4(void* const* operands, int lanes, const Behaviour& behaviour);

}  // namespace infersweep::emulator
