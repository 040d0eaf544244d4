#pragma once

#include "gpu/device/codes.cuh"

namespace infersweep::kernels::gpu {

/// Clang would keep a struct that is only ever copied whole in memory, not in registers.
template <class Words>
GPU_FUNCTION void copy_words(Words& target, const Words& source) {
#ifdef __NVCC__
  target = source;  // Only this way does nvcc make one access of it.
#else
  constexpr int count = sizeof(Words) / sizeof(std::uint32_t);
  std::uint32_t words[count];
  GPU_UNROLL
  for (int word = 0; word < count; ++word) {
    words[word] = source.words[word];
  }
  GPU_UNROLL
  for (int word = 0; word < count; ++word) {
    target.words[word] = words[word];
  }
#endif
}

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
