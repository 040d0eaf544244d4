#pragma once

// A warp's product of two 16 x 32 bf16 operands: sums[r][c] += left[r] . right[c].
//
// Both operands are spread over the lanes alike. A lane holds `rows` of their rows, and `pieces`
// adjacent pieces of each. That is not the order along the depth that the instructions document,
// but a dot product does not care while both sides agree, and it makes every load 16 bytes wide.
// A lane holds the same rows of the sums, and `span` columns of each.
//
// Each flavour's header gives, in namespace tile:
//
//   flavour, rows, pieces, span, Operand, Sums
//   row(i), first_piece(), column(i)    which of them this lane holds
//   first_peer, last_peer               lanes that differ only in these bits share their rows
//   multiply(sums, left, right)
//   chain(low, high)                    two tiles of sums as a left operand, 32 deep
//   chained_row(half, column)           the depth at which chain() puts a column of a half

#include "gpu/device/codes.cuh"

namespace infersweep::kernels::gpu::tile {

template <int RowCount, int PieceCount>
struct OperandOf {
  Piece parts[RowCount][PieceCount];
};

template <int RowCount, int ColumnCount>
struct SumsOf {
  float values[RowCount][ColumnCount];
};

/// These round two floats to a pair of bf16.
struct PackAny {
  GPU_FUNCTION std::uint32_t operator()(float low, float high) const {
    return pack_bf16(low, high);
  }
};

struct PackWeights {
  GPU_FUNCTION std::uint32_t operator()(float low, float high) const {
    return pack_weights(low, high);
  }
};

/// Eight sums, four from each array.
template <class Pack = PackAny>
GPU_FUNCTION Piece pack_piece(const float* first, const float* second) {
  const Pack pack;
  return {{pack(first[0], first[1]), pack(first[2], first[3]), pack(second[0], second[1]),
           pack(second[2], second[3])}};
}

}  // namespace infersweep::kernels::gpu::tile

#if defined(GPU_HAS_MMA)
#include "gpu/device/tile_mma.cuh"
#elif defined(GPU_HAS_MFMA)
#include "gpu/device/tile_mfma.cuh"
#elif defined(GPU_HAS_WMMA)
#include "gpu/device/tile_wmma.cuh"
#else
#include "gpu/device/tile_portable.cuh"
#endif

namespace infersweep::kernels::gpu::tile {

/// An operand that stays in registers for a whole kernel, as one of `Count`. WMMA holds each twice,
/// and where they would not fit, it keeps one copy and restores the other at each use.
template <int Count>
class Resident {
 public:
  GPU_FUNCTION void set(const Operand& operand) { operand_ = operand; }
  [[nodiscard]] GPU_FUNCTION Operand get() const { return operand_; }

 private:
  Operand operand_;
};

#ifdef GPU_HAS_WMMA
template <int Count>
  requires(Count > 4)
class Resident<Count> {
 public:
  GPU_FUNCTION void set(const Operand& operand) { compact_ = compact(operand); }
  [[nodiscard]] GPU_FUNCTION Operand get() const { return expand(compact_); }

 private:
  Compact compact_;
};
#endif

/// Called after each step of a long, unrolled run of loads. It stops the compiler from starting
/// more at once than there are registers for.
template <int OperandsPerStep>
GPU_FUNCTION void limit_loads_in_flight(int step) {
  constexpr int most_bytes = 128;  // In each lane.
  constexpr int steps = (most_bytes - 1) / (OperandsPerStep * sizeof(Operand)) + 1;
  if (step % steps == steps - 1) {
    scheduling_fence();
  }
}

/// `fetch(row, piece)` gives any piece of the operand.
template <class Fetch>
GPU_FUNCTION Operand gather(Fetch fetch) {
  Operand operand;
  GPU_UNROLL
  for (int index = 0; index < rows * pieces; ++index) {
    operand.parts[index / pieces][index % pieces] =
        fetch(row(index / pieces), first_piece() + index % pieces);
  }
  return operand;
}

/// The rows of a slab from `first_row`, a multiple of 16.
template <class Pointer>
GPU_FUNCTION Operand load(Pointer slab, int first_row) {
  const Pointer start = slab + first_row * slab_row_pieces;
  return gather([=](int at, int piece) { return widen(start[slab_index(at, piece)]); });
}

// As load(), from shared memory and by the whole warp. The depth may come in another order, so one
// of these can be multiplied only by the other.
#ifndef GPU_HAS_MMA
template <class Pointer>
GPU_FUNCTION Operand load_shared_left(Pointer slab, int first_row) {
  return load(slab, first_row);
}

template <class Pointer>
GPU_FUNCTION Operand load_shared_right(Pointer slab, int first_row) {
  return load(slab, first_row);
}

/// Half of the columns of a slab of 32 rows in shared memory, as rows. Their depth is in the order
/// that chain() gives to the slab's upper and lower rows. A product with ones picks them out.
GPU_FUNCTION Operand load_transposed(const Piece* slab, int half) {
  const Operand ones = gather([=](int at, int piece) {
    const int column = half * tile_size + at - piece * piece_values;
    Piece values;
    GPU_UNROLL
    for (int word = 0; word < 4; ++word) {
      values.words[word] = column >> 1 == word ? 0x3F80U << (16 * (column & 1)) : 0;
    }
    return values;
  });
  Sums upper = {};
  Sums lower = {};
  multiply(upper, ones, load(slab, 0));
  multiply(lower, ones, load(slab, tile_size));
  return chain(upper, lower);
}
#endif

/// Half of a slab of 32 rows, chosen so that chain() puts their sums back in the slab's order.
template <class Pointer>
GPU_FUNCTION Operand load_for_chain(Pointer slab, int half) {
  return gather(
      [=](int at, int piece) { return widen(slab[slab_index(chained_row(half, at), piece)]); });
}

/// chained_row(half, column(index)) - chained_row(0, column(0)), which is the same in every lane
/// and flavour. Being a constant, it takes no register.
GPU_FUNCTION constexpr int chained_step(int half, int index) {
  return piece_values * (index / 4) + 4 * half + index % 4;
}

/// Calls `visit(i, j)` for each of this lane's sums.values[i][j].
template <class Visit>
GPU_FUNCTION void for_each_sum(Visit visit) {
  GPU_UNROLL
  for (int index = 0; index < rows * span; ++index) {
    visit(index / span, index % span);
  }
}

template <int Count>
GPU_FUNCTION void pin_all(Sums (&tiles)[Count]) {
  GPU_UNROLL
  for (Sums& sums : tiles) {
    for_each_sum([&](int i, int j) { pin(sums.values[i][j]); });
  }
}

/// Combines one value from each lane that shares a row. All of them get the result.
template <class Combine>
GPU_FUNCTION float reduce_row(float value, Combine combine) {
  GPU_UNROLL
  for (int mask = first_peer; mask <= last_peer; mask *= 2) {
    value = combine(value, shuffle_xor(value, mask));
  }
  return value;
}

}  // namespace infersweep::kernels::gpu::tile
