// Each layout is written as its vendor documents it, from a matrix element to the lane and the slot
// that hold it. The kernels' tile headers go the other way, and share no code with this file.

#include "emulator/matrix_instructions.hpp"

#include <cmath>
#include <cstring>
#include <stdexcept>

namespace infersweep::emulator {
namespace {

/// For A and B a slot is one value, for C and D a whole register, and for scales a byte.
struct Place {
  int lane;
  int slot;
};

/// NVIDIA's PTX ISA, "Matrix Fragments for mma.m16n8k16" and for k32 and k64, as also in CUTLASS's
/// MMA_Traits.
template <int Depth>
struct Mma {
  static constexpr int lanes = 32;
  static constexpr int m = 16;
  static constexpr int n = 8;
  static constexpr int depth = Depth;
  static constexpr int half = Depth / 2;
  static constexpr int word = Depth / 8;  ///< The values in a register.

  static Place a(int i, int k) {
    return {i % 8 * 4 + k % half / word, (k / half * 2 + i / 8) * word + k % word};
  }
  static Place b(int k, int j) { return {j * 4 + k % half / word, k / half * word + k % word}; }
  static Place d(int i, int j) { return {i % 8 * 4 + j / 2, i / 8 * 2 + j % 2}; }

  // With both selectors zero.
  static Place a_scale(int i, int block) { return {i % 8 * 4 + i / 8, block}; }
  static Place b_scale(int block, int j) { return {j * 4, block}; }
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

  static Place a_scale(int i, int block) { return {block * 16 + i, 0}; }
  static Place b_scale(int block, int j) { return {block * 16 + j, 0}; }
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

/// A sign, an exponent and a mantissa, with no infinity.
float minifloat(unsigned code, unsigned exponent_bits, unsigned mantissa_bits, int bias) {
  const unsigned leading_one = 1U << mantissa_bits;
  const auto exponent = static_cast<int>(code >> mantissa_bits & ((1U << exponent_bits) - 1));
  const unsigned significand = (code & (leading_one - 1)) + (exponent == 0 ? 0 : leading_one);
  const float size = std::ldexp(static_cast<float>(significand) / static_cast<float>(leading_one),
                                std::max(exponent, 1) - bias);
  return (code >> (exponent_bits + mantissa_bits) & 1U) == 0 ? size : -size;
}

unsigned byte_at(const void* registers, int index) {
  return static_cast<const std::uint8_t*>(registers)[index];
}

// The operands' formats. `block` values share a scale, unless it is zero.

struct Bf16Values {
  static constexpr int block = 0;
  static float at(const void* registers, int slot) {
    kernels::Bf16 value{};
    std::memcpy(&value, static_cast<const kernels::Bf16*>(registers) + slot, sizeof value);
    return kernels::to_float(value);
  }
};

struct E4m3Values {
  static constexpr int block = 0;
  static float at(const void* registers, int slot) {
    const unsigned code = byte_at(registers, slot);
    return (code & 0x7FU) == 0x7FU ? NAN : minifloat(code, 4, 3, 7);
  }
};

struct FnuzValues {
  static constexpr int block = 0;
  static float at(const void* registers, int slot) {
    const unsigned code = byte_at(registers, slot);
    return code == 0x80U ? NAN : minifloat(code, 4, 3, 8);
  }
};

template <int Block>
struct E2m1Values {
  static constexpr int block = Block;
  static float at(const void* registers, int slot) {
    return minifloat(byte_at(registers, slot / 2) >> (4 * (slot % 2)), 2, 1, 1);
  }
  static float scale(std::uint32_t scales, int slot) {
    return Block == 16 ? E4m3Values::at(&scales, slot)
                       : std::ldexp(1.0F, static_cast<int>(byte_at(&scales, slot)) - 127);
  }
};

template <class Layout, class Values>
float a_at(void* const* operands, int i, int k) {
  const Place place = Layout::a(i, k);
  float value = Values::at(registers_of(operands, place.lane).a, place.slot);
  if constexpr (Values::block > 0) {
    const Place scale = Layout::a_scale(i, k / Values::block);
    value *= Values::scale(registers_of(operands, scale.lane).a_scales, scale.slot);
  }
  return value;
}

template <class Layout, class Values>
float b_at(void* const* operands, int k, int j) {
  const Place place = Layout::b(k, j);
  float value = Values::at(registers_of(operands, place.lane).b, place.slot);
  if constexpr (Values::block > 0) {
    const Place scale = Layout::b_scale(k / Values::block, j);
    value *= Values::scale(registers_of(operands, scale.lane).b_scales, scale.slot);
  }
  return value;
}

template <class Layout, class Values = Bf16Values>
void multiply(void* const* operands, int lanes, const Behaviour& behaviour) {
  if (lanes != Layout::lanes) {
    throw std::runtime_error("a matrix instruction ran on a warp of the wrong width");
  }
  const bool swaps = behaviour.swaps_matrix_lanes ||
                     (behaviour.swaps_narrow_lanes && !std::is_same_v<Values, Bf16Values>);
  float b[Layout::depth][Layout::n];
  for (int k = 0; k < Layout::depth; ++k) {
    for (int j = 0; j < Layout::n; ++j) {
      b[k][j] = b_at<Layout, Values>(operands, k, j);
    }
  }
  for (int i = 0; i < Layout::m; ++i) {
    float sums[Layout::n] = {};
    for (int k = 0; k < Layout::depth; ++k) {
      const float a = a_at<Layout, Values>(operands, i, k);
      for (int j = 0; j < Layout::n; ++j) {
        sums[j] += a * b[k][j];
      }
    }
    for (int j = 0; j < Layout::n; ++j) {
      const Place place = Layout::d(i, j);
      const int lane = swaps && place.lane < 2 ? 1 - place.lane : place.lane;
      registers_of(operands, lane).sums[place.slot] += sums[j];
    }
  }
}

}  // namespace

void mma_m16n8k16(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mma<16>>(operands, lanes, behaviour);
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

/// As in CUTLASS's Copy_Traits<SM75_U16x8_LDSM_T>.
void ldmatrix_x4_transposed(void* const* operands, int lanes, const Behaviour& /*behaviour*/) {
  const auto load_of = [&](int lane) { return static_cast<MatrixLoad*>(operands[lane]); };
  for (int source = 0; source < lanes; ++source) {
    const int row = source % 8;
    for (int column = 0; column < 8; ++column) {
      const std::uint32_t value =
          load_of(source)->row.words[column / 2] >> (16 * (column % 2)) & 0xFFFFU;
      load_of(column * 4 + row / 2)->received.words[source / 8] |= value << (16 * (row % 2));
    }
  }
}

void mma_m16n8k32_fp8(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mma<32>, E4m3Values>(operands, lanes, behaviour);
}

void mma_m16n8k64_nvfp4(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mma<64>, E2m1Values<16>>(operands, lanes, behaviour);
}

void mma_m16n8k64_mxfp4(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mma<64>, E2m1Values<32>>(operands, lanes, behaviour);
}

void mfma_16x16x32_fnuz(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mfma<32>, FnuzValues>(operands, lanes, behaviour);
}

void mfma_16x16x128_fp8(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mfma<128>, E4m3Values>(operands, lanes, behaviour);
}

void mfma_16x16x128_mxfp4(void* const* operands, int lanes, const Behaviour& behaviour) {
  multiply<Mfma<128>, E2m1Values<32>>(operands, lanes, behaviour);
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
