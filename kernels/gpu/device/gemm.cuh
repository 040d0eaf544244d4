#pragma once

// A linear layer on many rows. A block multiplies one group of the depth out of shared memory while
// it fetches the next into a second stage. Weights are unpacked on their way in.

#include "gpu/device/gemm_sums.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

template <class Format>
class Gemm {
 public:
  GPU_FUNCTION explicit Gemm(const LinearArguments& arguments) : part_(arguments, gemm_block) {}

  GPU_FUNCTION void run() {
    if (part_.rows() == 0) {
      return;
    }
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      input_starts_[pass] = part_.input_start(GemmFetch::row(pass));
    }
    const int groups = part_.weight().groups;
    GemmStage* stages = shared<GemmShared>()->stages;
    start_fetch(0, stages[0]);
    finish_fetch(stages[0]);
    GPU_NO_UNROLL
    for (int group = 0; group < groups; ++group) {
      barrier();  // This stage is filled, and nobody still reads the other.
      GemmStage& next = stages[(group + 1) % 2];
      // The last group is fetched twice. Around a branch, Clang would move the products away from
      // their loads, and spill.
      start_fetch(smaller(group + 1, groups - 1), next);
      scheduling_fence();
      multiply(stages[group % 2]);
      finish_fetch(next);
    }
    sums_.store(part_, [](int /*row*/) { return 1.0F; });
  }

 private:
  static constexpr int passes = GemmFetch::passes;

  GPU_FUNCTION void start_fetch(int group, GemmStage& stage) {
    const int piece = GemmFetch::piece();
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const int row = GemmFetch::row(pass);
      packed_[pass] = Format::load(part_.weight(), part_.weight_row(row), group, piece);
      GPU_UNROLL
      for (int slab = 0; slab < 2; ++slab) {
        copies_.start(2 * pass + slab, &stage.input[slab][slab_index(row, piece)],
                      part_.input(input_starts_[pass], group) + slab * slab_row_pieces + piece);
      }
    }
  }

  GPU_FUNCTION void finish_fetch(GemmStage& stage) {
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const Unpacked unpacked = Format::unpack(packed_[pass]);
      GPU_UNROLL
      for (int piece = 0; piece < 2; ++piece) {
        const int place = Format::place(GemmFetch::piece(), piece);
        const int at = slab_index(GemmFetch::row(pass), place % slab_row_pieces);
        stage.weights[place / slab_row_pieces][at] = unpacked.pieces[piece];
      }
    }
    copies_.finish();
  }

  GPU_FUNCTION void multiply(const GemmStage& stage) {
    GPU_UNROLL
    for (int slab = 0; slab < 2; ++slab) {
      const tile::Operand weights[GemmSums::weight_tiles] = {
          tile::load_shared_right(stage.weights[slab], GemmSums::first_column(0)),
          tile::load_shared_right(stage.weights[slab], GemmSums::first_column(1))};
      GPU_UNROLL
      for (int row_tile = 0; row_tile < GemmSums::row_tiles; ++row_tile) {
        const tile::Operand input =
            tile::load_shared_left(stage.input[slab], GemmSums::first_row(row_tile));
        tile::multiply(sums_.at(row_tile, 0), input, weights[0]);
        tile::multiply(sums_.at(row_tile, 1), input, weights[1]);
      }
    }
  }

  const GemmSums::Part part_;
  std::uint32_t input_starts_[passes];
  StagedCopies<2 * passes> copies_;
  typename Format::Packed packed_[passes];
  GemmSums sums_;
};

}  // namespace infersweep::kernels::gpu
