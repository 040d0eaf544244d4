#pragma once

// The one stage of a kernel that knows a weight's format. A format loads a quarter of a row's group
// as `Packed`, and later turns that into two pieces of bf16. `place(quarter, piece)` says which of
// the group's eight each is. A row's own scale is applied to the sums.
//
// `start(weight, row, quarter)` locates that quarter of the row's first group in one register, and
// `load(weight, start, group)` loads it from any group.

#include "gpu/device/codes.cuh"

namespace infersweep::kernels::gpu {

struct Unpacked {
  Piece pieces[2];
};

/// A quarter is the same piece of both slabs.
struct SlabQuarters {
  GPU_FUNCTION static int place(int quarter, int piece) {
    return piece * slab_row_pieces + quarter;
  }
};

struct Bf16Weights : SlabQuarters {
  static constexpr WeightFormat format = WeightFormat::bf16;
  using Packed = Unpacked;

  GPU_FUNCTION static std::uint32_t start(const WeightView& weight, std::uint32_t row,
                                          int quarter) {
    return row * weight.groups * 2 * slab_row_pieces + quarter;
  }

  GPU_FUNCTION static const Piece* address(const WeightView& weight, std::uint32_t start,
                                           int group) {
    return reinterpret_cast<const Piece*>(weight.values) + (start + group * 2 * slab_row_pieces);
  }

  GPU_FUNCTION static Packed load(const WeightView& weight, std::uint32_t start, int group) {
    const Piece* pieces = address(weight, start, group);
    return {{load_once(pieces), load_once(pieces + slab_row_pieces)}};
  }

  GPU_FUNCTION static Unpacked unpack(const Packed& packed) { return packed; }
};

struct Int8Weights : SlabQuarters {
  static constexpr WeightFormat format = WeightFormat::int8;
  using Packed = Piece;

  GPU_FUNCTION static std::uint32_t start(const WeightView& weight, std::uint32_t row,
                                          int quarter) {
    return row * weight.groups * slab_row_pieces + quarter;
  }

  GPU_FUNCTION static Packed load(const WeightView& weight, std::uint32_t start, int group) {
    return load_once(reinterpret_cast<const Piece*>(weight.values) +
                     (start + group * slab_row_pieces));
  }

  GPU_FUNCTION static Unpacked unpack(const Packed& packed) {
    Unpacked unpacked;
    GPU_UNROLL
    for (int pair = 0; pair < 8; ++pair) {
      // bf16 holds every byte's value exactly, so there is nothing to round.
      const auto bits_of = [&](int byte) {
        return __builtin_bit_cast(std::uint32_t,
                                  byte_to_float(packed.words[pair / 2], byte, int8_offset));
      };
      unpacked.pieces[pair / 4].words[pair % 4] =
          high_halves(bits_of(2 * (pair % 2)), bits_of(2 * (pair % 2) + 1));
    }
    return unpacked;
  }
};

/// A quarter is sixteen adjacent values, which share a scale.
struct CodedQuarters {
  GPU_FUNCTION static int place(int quarter, int piece) { return 2 * quarter + piece; }

  /// It counts quarters from the start of the weight.
  GPU_FUNCTION static std::uint32_t start(const WeightView& weight, std::uint32_t row,
                                          int quarter) {
    return row * weight.coded_groups() * 8 + quarter;
  }
};

struct Fp8Weights : CodedQuarters {
  static constexpr WeightFormat format = WeightFormat::fp8;

  struct Packed {
    std::uint32_t codes[4];
    float scale;
  };

  GPU_FUNCTION static Packed load(const WeightView& weight, std::uint32_t start, int group) {
    const std::uint32_t index = start + 4 * group;
    const Piece codes = load_once(reinterpret_cast<const Piece*>(weight.values) + index);
    return {{codes.words[0], codes.words[1], codes.words[2], codes.words[3]},
            reinterpret_cast<const float*>(weight.group_scales)[index / 8]};
  }

  GPU_FUNCTION static Unpacked unpack(const Packed& packed) {
    const float factor = packed.scale * fp8_shortfall;
    return {{widen_fp8(packed.codes[0], packed.codes[1], factor),
             widen_fp8(packed.codes[2], packed.codes[3], factor)}};
  }
};

/// `Scale` holds the bits of one group's scale.
template <WeightFormat Format, class Scale>
struct FourBitQuarters : CodedQuarters {
  static constexpr WeightFormat format = Format;

  struct Packed {
    std::uint32_t codes[2];
    std::uint32_t scale;
  };

  GPU_FUNCTION static Packed load(const WeightView& weight, std::uint32_t start, int group) {
    const std::uint32_t index = start + 4 * group;
    const HalfPiece codes = load_once(reinterpret_cast<const HalfPiece*>(weight.values) + index);
    return {
        {codes.words[0], codes.words[1]},
        reinterpret_cast<const Scale*>(weight.group_scales)[index / (scale_group(Format) / 16)]};
  }
};

template <WeightFormat Format>
struct Fp4Weights : FourBitQuarters<Format, std::uint8_t> {
  using Packed = typename FourBitQuarters<Format, std::uint8_t>::Packed;

  GPU_FUNCTION static Unpacked unpack(const Packed& packed) {
    // An MXFP4 scale is at most one, so its exponent has room for the shortfall.
    const float factor = Format == WeightFormat::mxfp4
                             ? __builtin_bit_cast(float, (packed.scale + 126) << 23U)
                             : __builtin_bit_cast(float, packed.scale << 20U) * fp8_shortfall *
                                   (fp4_shortfall / nvfp4_headroom);
    return {{widen_fp4(packed.codes[0], factor), widen_fp4(packed.codes[1], factor)}};
  }
};

struct Int4Weights : FourBitQuarters<WeightFormat::int4, std::uint16_t> {
  GPU_FUNCTION static Unpacked unpack(const Packed& packed) {
    const float factor = low_bf16(packed.scale);
    return {{widen_int4(packed.codes[0], factor), widen_int4(packed.codes[1], factor)}};
  }
};

using Nvfp4Weights = Fp4Weights<WeightFormat::nvfp4>;
using Mxfp4Weights = Fp4Weights<WeightFormat::mxfp4>;

}  // namespace infersweep::kernels::gpu
