#pragma once

// The one stage of a kernel that knows a weight's format. A format loads the same piece of both
// slabs of a group as `Packed`, and later turns that into bf16. Scales are applied to the sums.

#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

struct Unpacked {
  Piece slabs[2];
};

struct Bf16Weights {
  using Packed = Unpacked;

  GPU_FUNCTION static Packed load(const WeightView& weight, int row, int group, int piece) {
    const std::size_t start = static_cast<std::size_t>(row) * weight.groups + group;
    const Piece* pieces =
        reinterpret_cast<const Piece*>(weight.values) + start * 2 * slab_row_pieces + piece;
    return {{load_once(pieces), load_once(pieces + slab_row_pieces)}};
  }

  GPU_FUNCTION static Unpacked unpack(const Packed& packed) { return packed; }
};

struct Int8Weights {
  using Packed = Piece;

  GPU_FUNCTION static Packed load(const WeightView& weight, int row, int group, int piece) {
    const std::size_t start = static_cast<std::size_t>(row) * weight.groups + group;
    return load_once(reinterpret_cast<const Piece*>(weight.values) + start * slab_row_pieces +
                     piece);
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
      unpacked.slabs[pair / 4].words[pair % 4] =
          high_halves(bits_of(2 * (pair % 2)), bits_of(2 * (pair % 2) + 1));
    }
    return unpacked;
  }
};

}  // namespace infersweep::kernels::gpu
