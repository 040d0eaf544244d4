// Each layout is written as its vendor documents it, from a matrix element to the lane and the slot
// that hold it. The kernels' tile headers go the other way, and share no code with this file.

#include "emulator/matrix_instructions.hpp"

#include <cstring>
#include <stdexcept>

namespace infersweep::emulator {
namespace {

/// For A and B a slot is 16 bits, and for C and D a whole register.
struct Place {
  int lane;
  int slot;
};

/// NVIDIA's PTX ISA, "Matrix Fragments for mma.m16n8k16", as also in CUTLASS's MMA_Traits.
struct Mma {
  static constexpr int lanes = 32;
  static constexpr int m = 16;
  static constexpr int n = 8;
  static constexpr int depth = 16;

  static Place a(int i, int k) { return {i % 8 * 4 + k % 8 / 2, k / 8 * 4 + i / 8 * 2 + k % 2}; }
  static Place b(int k, int j) { return {j * 4 + k % 8 / 2, k / 8 * 2 + k % 2}; }
  static Place d(int i, int j) { return {i % 8 * 4 + j / 2, i / 8 * 2 + j % 2}; }
};

/// AMD's CDNA instructions of 16 x 16 with one block, as in Composable Kernel's mfma_type.
template <int Depth>
struct Mfma {
  static constexpr int lanes = 64;
  static constexpr int m = 16;
  static constexpr int n = 16;
  static constexpr int depth = Depth;
  static constexpr int lane_depth = Depth / 4;

  static Place a(int i, int k) { return {k / lane_depth * 16 + i, k % lane_depth}; }
  static Place b(int k, int j) { return {k / lane_depth * 16 + j, k % lane_depth}; }
  static Place d(int i, int j) { return {i / 4 * 16 + j, i % 4}; }
};

/// AMD's RDNA3 instruction with 32 lanes, as in Composable Kernel's WMMA test.
struct Wmma {
  static constexpr int lanes = 32;
  static constexpr int m = 16;
  static constexpr int n = 16;
  static constexpr int depth = 16;

  static Place a(int i, int k) { return {i, k}; }
  static Place b(int k, int j) { return {j, k}; }
  static Place d(int i, int j) { return {i % 2 * 16 + j, i / 2}; }
};

const Registers& registers_of(void* const* operands, int lane) {
  return *static_cast<const Registers*>(operands[lane]);
}

float bf16_at(const void* registers, int slot) {
  kernels::Bf16 value{};
  std::memcpy(&value, static_cast<const kernels::Bf16*>(registers) + slot, sizeof value);
  return kernels::to_float(value);
}

template <class Layout>
void multiply(void* const* operands, int lanes, const Behaviour& behaviour) {
  if (lanes != Layout::lanes) {
    throw std::runtime_error("a matrix instruction ran on a warp of the wrong width");
  }
  float b[Layout::depth][Layout::n];
  for (int k = 0; k < Layout::depth; ++k) {
    for (int j = 0; j < Layout::n; ++j) {
      const Place place = Layout::b(k, j);
      b[k][j] = bf16_at(registers_of(operands, place.lane).b, place.slot);
    }
  }
  for (int i = 0; i < Layout::m; ++i) {
    float sums[Layout::n] = {};
    for (int k = 0; k < Layout::depth; ++k) {
      const Place place = Layout::a(i, k);
      const float a = bf16_at(registers_of(operands, place.lane).a, place.slot);
      for (int j = 0; j < Layout::n; ++j) {
        sums[j] += a * b[k][j];
      }
    }
    for (int j = 0; j < Layout::n; ++j) {
      const Place place = Layout::d(i, j);
      const int lane = behaviour.swaps_matrix_lanes && place.lane < 2 ? 1 - place.lane : place.lane;
      registers_of(operands, lane).sums[place.slot] += sums[j];
    }
  }
}

}  // namespace

void mma_m16n8k16(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mma>(operands, lanes, behaviour);
}

/// As in CUTLASS's Copy_Traits<SM75_U32x4_LDSM_N>.
void ldmatrix_x4(void* const* operands, int lanes, const Behaviour& /*behaviour*/) {
  const auto load_of = [&](int lane) { return static_cast<MatrixLoad*>(operands[lane]); };
  for (int source = 0; source < lanes; ++source) {
    for (int word = 0; word < 4; ++word) {
      load_of(source % 8 * 4 + word)->received.words[source / 8] = load_of(source)->row.words[word];
    }
  }
}

void mfma_16x16x16(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mfma<16>>(operands, lanes, behaviour);
}

void mfma_16x16x32(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mfma<32>>(operands, lanes, behaviour);
}

void wmma_16x16x16(void* const* operands, int lanes, const Behaviour& behaviour) {
  constexpr std::size_t operand_bytes = Wmma::depth * sizeof(kernels::Bf16);
  for (int lane = 0; lane < 16; ++lane) {
    const Registers& lower = registers_of(operands, lane);
    const Registers& upper = registers_of(operands, lane + 16);
    if (std::memcmp(lower.a, upper.a, operand_bytes) != 0 ||
        std::memcmp(lower.b, upper.b, operand_bytes) != 0) {
      throw std::runtime_error("WMMA needs the same operands in both halves of the warp");
    }
  }
  multiply<Wmma>(operands, lanes, behaviour);
}

}  // namespace infersweep::emulator
