#pragma once

// A linear layer on many rows. A block multiplies one group of the depth out of shared memory while
// it fetches the next into a second stage. Weights are unpacked on their way in.

#include "gpu/device/gemm_sums.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/device/unpack.cuh"

namespace infersweep::kernels::gpu {

/// Returns how many blocks share a compute unit's registers. The assembler fits the unpacking of
/// weights into half of them only for Hopper.
constexpr int gemm_blocks(WeightFormat format) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 900
  constexpr bool is_hopper = true;
#else
  constexpr bool is_hopper = false;
#endif
  return is_hopper || format == WeightFormat::bf16 ? 2 : 1;
}

template <class Format>
class Gemm {
 public:
  GPU_FUNCTION explicit Gemm(const LinearArguments& arguments)
      : arguments_(arguments), part_(arguments, gemm_block) {}

  GPU_FUNCTION void run() {
    if (part_.rows() == 0) {
      return;
    }
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      const int row = GemmFetch::row(pass);
      input_starts_[pass] = opaque(part_.input_start(row) + GemmFetch::piece());
      weight_starts_[pass] = opaque(Format::start(
          part_.weight(), part_.weight_row(GemmSums::staged_column(row)), GemmFetch::piece()));
    }
    const int groups = arguments_.weight.groups;  // A shared expert has as many.
    start_copies(0, 0);
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      stage_weights(load_weights(0, pass), 0, pass);
    }
    GPU_NO_UNROLL
    for (int group = 0; group < groups; ++group) {
      copies_.finish();
      barrier();  // This stage is filled, and nobody still reads the other.
      // The last group is fetched twice. Around a branch, Clang would move the products away from
      // their loads, and spill.
      const int next = smaller(group + 1, groups - 1);
      start_copies(next, (group + 1) % 2);
      // There are registers for the packed weights of only one slab's share of the passes.
      GPU_UNROLL
      for (int slab = 0; slab < 2; ++slab) {
        const bool has_pass = slab < passes;
        const Packed packed = has_pass ? load_weights(next, slab) : Packed{};
        scheduling_fence();
        // This always holds. The branch keeps NVIDIA's assembler from loading both slabs' operands
        // at once, for which only four bits leave room.
        if (has_four_bits(Format::format) || tile::flavour != Tiles::mma || opaque(group % 2) < 2) {
          multiply(group % 2, slab);
        }
        if (has_pass) {
          stage_weights(packed, (group + 1) % 2, slab);
        }
      }
    }
    copies_.finish();
    // The part is worked out anew, since the loop has no registers to keep it in.
    sums_.store(GemmSums::Part(arguments_, gemm_block), [](int /*row*/) { return 1.0F; });
  }

 private:
  using Packed = typename Format::Packed;

  static constexpr int passes = GemmFetch::passes;
  static_assert(passes <= 2);

  /// Weights that need no unpacking are copied as the inputs are.
  static constexpr bool copies_weights = Format::format == WeightFormat::bf16;

  // A stage has two slabs of inputs, and then two of weights.
  static constexpr int slab_pieces = gemm_block.rows * slab_row_pieces;
  static constexpr int stage_pieces = 4 * slab_pieces;
  static constexpr int pass_pieces = GemmFetch::pass_rows * slab_row_pieces;
  static_assert(2 * stage_pieces * sizeof(Piece) == gemm_shared_bytes);

  GPU_FUNCTION void start_copies(int group, int turn) {
    const Staged inputs(turn * stage_pieces);
    GPU_UNROLL
    for (int pass = 0; pass < passes; ++pass) {
      GPU_UNROLL
      for (int slab = 0; slab < 2; ++slab) {
        const Staged rows = inputs + (slab * slab_pieces + pass * pass_pieces);
        copies_.start(2 * pass + slab, &rows[slab_index(GemmFetch::row(0), GemmFetch::piece())],
                      part_.input(input_starts_[pass], group) + slab * slab_row_pieces);
        if constexpr (copies_weights) {
          copies_.start(
              2 * (passes + pass) + slab,
              &(rows + 2 * slab_pieces)[slab_index(GemmFetch::row(0), GemmFetch::piece())],
              Format::address(part_.weight(), weight_starts_[pass], group) +
                  slab * slab_row_pieces);
        }
      }
    }
  }

  [[nodiscard]] GPU_FUNCTION Packed load_weights(int group, int pass) const {
    return copies_weights ? Packed{} : Format::load(part_.weight(), weight_starts_[pass], group);
  }

  GPU_FUNCTION static void stage_weights(const Packed& packed, int turn, int pass) {
    const Staged rows(turn * stage_pieces, 2 * slab_pieces + pass * pass_pieces);
    const Unpacked unpacked = Format::unpack(packed);
    GPU_UNROLL
    for (int piece = 0; piece < (copies_weights ? 0 : 2); ++piece) {
      // A format's second piece is either the same one of the next slab, or the first's neighbour.
      const int place = Format::place(GemmFetch::piece(), 0);
      const int step = Format::place(0, piece);
      flipped(rows + step / slab_row_pieces * slab_pieces,
              place / slab_row_pieces * slab_pieces +
                  slab_index(GemmFetch::row(0), place % slab_row_pieces),
              step % slab_row_pieces) = unpacked.pieces[piece];
    }
  }

  GPU_FUNCTION void multiply(int turn, int slab) {
    const Staged input_rows(turn * stage_pieces + GemmSums::first_row(0) * slab_row_pieces);
    const Staged weight_rows(turn * stage_pieces + GemmSums::first_column(0) * slab_row_pieces,
                             2 * slab_pieces);
    const tile::Operand weights[GemmSums::weight_tiles] = {
        tile::load_shared_right(weight_rows + slab * slab_pieces, 0),
        tile::load_shared_right(weight_rows + slab * slab_pieces, tile_size)};
    GPU_UNROLL
    for (int row_tile = 0; row_tile < GemmSums::row_tiles; ++row_tile) {
      const tile::Operand input =
          tile::load_shared_left(input_rows + slab * slab_pieces, row_tile * tile_size);
      tile::multiply(sums_.at(row_tile, 0), input, weights[0]);
      tile::multiply(sums_.at(row_tile, 1), input, weights[1]);
    }
  }

  const LinearArguments& arguments_;
  const GemmSums::Part part_;
  std::uint32_t input_starts_[passes];
  std::uint32_t weight_starts_[passes];
  StagedCopies<(copies_weights ? 4 : 2) * passes> copies_;
  GemmSums sums_;
};

}  // namespace infersweep::kernels::gpu
