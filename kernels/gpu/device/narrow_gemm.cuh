#pragma once

// A linear layer on many rows that have been narrowed to the weights' own format. Nothing is
// unpacked. A block multiplies one coded group out of shared memory, with the next in registers.

#include "gpu/device/gemm_sums.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/device/tile_narrow.cuh"

namespace infersweep::kernels::gpu {

#ifdef GPU_HAS_FP8

template <WeightFormat Format>
class NarrowGemm {
 public:
  GPU_FUNCTION explicit NarrowGemm(const NarrowArguments& arguments)
      : part_(arguments.linear, gemm_block), inputs_(arguments.inputs) {}

  GPU_FUNCTION void run() {
    if (part_.rows() == 0) {
      return;
    }
    Fetch inputs(inputs_, [&](int row) { return part_.input_row(row); });
    Fetch weights(part_.weight(),
                  [&](int row) { return part_.weight_row(GemmSums::staged_column(row)); });
    NarrowShared& stage = *shared<NarrowShared>();
    const int groups = inputs_.coded_groups();
    inputs.start(0);
    weights.start(0);
    GPU_NO_UNROLL
    for (int group = 0; group < groups; ++group) {
      inputs.finish(stage.inputs);
      weights.finish(stage.weights);
      barrier();
      inputs.start(smaller(group + 1, groups - 1));
      weights.start(smaller(group + 1, groups - 1));
      scheduling_fence();
      multiply(stage);
      barrier();  // The stage is about to be overwritten.
    }
    constexpr float gain = Format == WeightFormat::fp8 ? tile::fp8_gain : 1;
    sums_.store(part_, [&](int row) {
      return gain / unpacked_gain(Format) * inputs_.scales[part_.input_row(row)];
    });
  }

 private:
  static constexpr int slabs = coded_group_bytes(Format) / (slab_row_pieces * sizeof(Piece));
  static constexpr int scale_words = coded_scale_bytes(Format) / sizeof(std::uint32_t);
  static constexpr int weight_tiles = GemmSums::weight_tiles;

  /// A thread's share of one side of the stage.
  class Fetch {
   public:
    template <class SourceRow>
    GPU_FUNCTION Fetch(const WeightView& source, SourceRow source_row) : source_(source) {
      GPU_UNROLL
      for (int pass = 0; pass < GemmFetch::passes; ++pass) {
        first_groups_[pass] = source_row(GemmFetch::row(pass)) * source.coded_groups();
      }
    }

    GPU_FUNCTION void start(int group) {
      GPU_UNROLL
      for (int pass = 0; pass < GemmFetch::passes; ++pass) {
        const std::size_t index = first_groups_[pass] + group;
        const Piece* codes = reinterpret_cast<const Piece*>(source_.values) +
                             index * slabs * slab_row_pieces + GemmFetch::piece();
        GPU_UNROLL
        for (int slab = 0; slab < slabs; ++slab) {
          copy_words(codes_[pass][slab], codes[slab * slab_row_pieces]);
        }
        scales_[pass] = reinterpret_cast<const std::uint32_t*>(
            source_.group_scales)[index * scale_words + GemmFetch::piece() % scale_words];
      }
    }

    GPU_FUNCTION void finish(NarrowSide& side) const {
      GPU_UNROLL
      for (int pass = 0; pass < GemmFetch::passes; ++pass) {
        const int row = GemmFetch::row(pass);
        GPU_UNROLL
        for (int slab = 0; slab < slabs; ++slab) {
          copy_words(side.slabs[slab][slab_index(row, GemmFetch::piece())], codes_[pass][slab]);
        }
        if (GemmFetch::piece() < scale_words) {
          side.scales[row].words[GemmFetch::piece()] = scales_[pass];
        }
      }
    }

   private:
    const WeightView& source_;
    std::uint32_t first_groups_[GemmFetch::passes];
    Piece codes_[GemmFetch::passes][slabs];
    std::uint32_t scales_[GemmFetch::passes];
  };

  /// The instructions know no scales, so each group is summed alone.
  GPU_FUNCTION void multiply(const NarrowShared& stage)
    requires(Format == WeightFormat::fp8)
  {
    const auto scale_of = [](const NarrowSide& side, int row) {
      return __builtin_bit_cast(float, side.scales[row].words[0]);
    };
    tile::Operand weights[weight_tiles][slabs];
    GPU_UNROLL
    for (int index = 0; index < weight_tiles * slabs; ++index) {
      weights[index / slabs][index % slabs] = tile::load_shared_right(
          stage.weights.slabs[index % slabs], GemmSums::first_column(index / slabs));
    }
    GPU_UNROLL
    for (int row_tile = 0; row_tile < GemmSums::row_tiles; ++row_tile) {
      const int first_row = GemmSums::first_row(row_tile);
      const tile::Operand inputs[slabs] = {
          tile::load_shared_left(stage.inputs.slabs[0], first_row),
          tile::load_shared_left(stage.inputs.slabs[1], first_row)};
      GPU_UNROLL
      for (int weight_tile = 0; weight_tile < weight_tiles; ++weight_tile) {
        tile::Sums group_sums = {};
        tile::multiply_fp8(group_sums, inputs, weights[weight_tile]);
        tile::for_each_sum([&](int row, int column) {
          const int weight_row = GemmSums::first_column(weight_tile) + tile::column(column);
          sums_.at(row_tile, weight_tile).values[row][column] +=
              group_sums.values[row][column] * scale_of(stage.inputs, first_row + tile::row(row)) *
              scale_of(stage.weights, weight_row);
        });
      }
    }
  }

#ifdef GPU_HAS_MXFP4
  struct ScaledOperand {
    tile::Operand codes;
    HalfPiece scales[tile::rows];

    GPU_FUNCTION ScaledOperand(const tile::Operand& loaded, const NarrowSide& side, int first_row)
        : codes(loaded) {
      GPU_UNROLL
      for (int row = 0; row < tile::rows; ++row) {
        scales[row] = side.scales[first_row + tile::row(row)];
      }
    }
  };

  GPU_FUNCTION void multiply(const NarrowShared& stage)
    requires(Format != WeightFormat::fp8)
  {
    const auto load_weights = [&](int first) {
      return ScaledOperand(tile::load_shared_right(stage.weights.slabs[0], first), stage.weights,
                           first);
    };
    const ScaledOperand weights[weight_tiles] = {load_weights(GemmSums::first_column(0)),
                                                 load_weights(GemmSums::first_column(1))};
    GPU_UNROLL
    for (int row_tile = 0; row_tile < GemmSums::row_tiles; ++row_tile) {
      const int first = GemmSums::first_row(row_tile);
      const ScaledOperand inputs(tile::load_shared_left(stage.inputs.slabs[0], first), stage.inputs,
                                 first);
      GPU_UNROLL
      for (int index = 0; index < weight_tiles; ++index) {
        tile::multiply_fp4<Format>(sums_.at(row_tile, index), inputs.codes, inputs.scales,
                                   weights[index].codes, weights[index].scales);
      }
    }
  }
#endif

  const GemmSums::Part part_;
  const WeightView& inputs_;
  GemmSums sums_;
};

#endif

}  // namespace infersweep::kernels::gpu
