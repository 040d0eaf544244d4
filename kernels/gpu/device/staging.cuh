#pragma once

#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

/// A thread's copies from global to shared memory, in flight while it computes. Call start() for
/// each slot, compute on other memory, call finish(), and then pass a barrier. The targets are
/// undefined in between.
template <int Slots>
class StagedCopies {
 public:
#ifdef GPU_HAS_MMA
  GPU_FUNCTION void start(int /*slot*/, Piece* target, const Piece* source) {
    cp_async(target, source);
  }

  GPU_FUNCTION void finish() { cp_async_wait_all(); }
#else
  GPU_FUNCTION void start(int slot, Piece* target, const Piece* source) {
    targets_[slot] = target;
    copy_words(pieces_[slot], *source);
  }

  GPU_FUNCTION void finish() {
    GPU_UNROLL
    for (int slot = 0; slot < Slots; ++slot) {
      copy_words(*targets_[slot], pieces_[slot]);
    }
  }

 private:
  /// Clang would keep a struct that is only ever copied whole in memory, not in registers.
  GPU_FUNCTION static void copy_words(Piece& target, const Piece& source) {
    const Piece piece{{source.words[0], source.words[1], source.words[2], source.words[3]}};
    GPU_UNROLL
    for (int word = 0; word < 4; ++word) {
      target.words[word] = piece.words[word];
    }
  }

  Piece* targets_[Slots];
  Piece pieces_[Slots];
#endif
};

}  // namespace infersweep::kernels::gpu
