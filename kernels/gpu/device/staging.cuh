#pragma once

#include "gpu/device/codes.cuh"

namespace infersweep::kernels::gpu {

/// Clang would keep a struct that is only ever copied whole in memory, not in registers.
template <class Words>
GPU_FUNCTION void copy_words(Words& target, const Words& source) {
#ifdef __HIP__
  using Whole = Vector<std::uint32_t, sizeof(Words) / sizeof(std::uint32_t)>;
  *reinterpret_cast<Whole*>(&target) = *reinterpret_cast<const Whole*>(&source);
#else
  target = source;
#endif
}

/// A pointer to pieces in shared memory, for a hot loop. `base` is what varies from turn to turn or
/// from warp to warp, a subscript is what varies from lane to lane, and `+` takes constants. Given
/// a plain pointer, the compiler adds the last two ahead of the loop, in a register for each
/// access.
class Staged {
 public:
  GPU_FUNCTION explicit Staged(int base, int offset = 0) : base_(base), offset_(offset) {}

  GPU_FUNCTION Staged operator+(int pieces) const { return Staged(base_, offset_ + pieces); }

  GPU_FUNCTION Piece& operator[](int piece) const { return flipped(*this, piece, 0); }

  /// Returns pieces[piece ^ flip], for a constant flip below slab_row_pieces, with no further
  /// register.
  friend GPU_FUNCTION Piece& flipped(const Staged& pieces, int piece, int flip) {
    const std::uint32_t bytes =
        opaque((pieces.base_ + piece) * sizeof(Piece)) ^ flip * sizeof(Piece);
    return reinterpret_cast<Piece*>(shared<std::byte>() + bytes)[pieces.offset_];
  }

 private:
  int base_;
  int offset_;
};

/// A thread's copies from global to shared memory, in flight while it computes. Call start() for
/// each slot, compute on other memory, call finish(), and then pass a barrier. The targets are
/// undefined in between. FP8 is widened on the way.
template <int Slots, class Stored = Piece>
class StagedCopies {
 public:
  GPU_FUNCTION void start(int slot, Piece* target, const Stored* source) {
    targets_[slot] = target;
    copy_words(pieces_[slot], *source);
  }

  GPU_FUNCTION void finish() {
    GPU_UNROLL
    for (int slot = 0; slot < Slots; ++slot) {
      copy_words(*targets_[slot], widen(pieces_[slot]));
    }
  }

 private:
  Piece* targets_[Slots];
  Stored pieces_[Slots];
};

#ifdef GPU_HAS_MMA
template <int Slots>
class StagedCopies<Slots, Piece> {
 public:
  GPU_FUNCTION void start(int /*slot*/, Piece* target, const Piece* source) {
    cp_async(target, source);
  }

  GPU_FUNCTION void finish() { cp_async_wait_all(); }
};
#endif

}  // namespace infersweep::kernels::gpu
