#pragma once

// Reductions in one fixed order, whose result every thread gets to the bit.

#include "gpu/arguments.hpp"
#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

struct Add {
  GPU_FUNCTION float operator()(float left, float right) const { return left + right; }
};

struct Larger {
  GPU_FUNCTION float operator()(float left, float right) const { return fast_max(left, right); }
};

/// Ranks are unsigned numbers in the order of the floats that they stand for. Both zeros have the
/// same.
GPU_FUNCTION std::uint32_t rank_of(float value) {
  constexpr std::uint32_t sign = 0x80000000U;
  const auto bits = __builtin_bit_cast(std::uint32_t, value);
  return bits > sign ? ~bits : bits | sign;
}

GPU_FUNCTION float float_of_rank(std::uint32_t rank) {
  constexpr std::uint32_t sign = 0x80000000U;
  return __builtin_bit_cast(float, (rank & sign) != 0 ? rank ^ sign : ~rank);
}

/// Candidates come by falling value, and equals by rising index.
struct Ranked {
  float value;
  int index;

  /// Precedes all.
  GPU_FUNCTION static Ranked first() { return {infinity, -1}; }

  [[nodiscard]] GPU_FUNCTION bool precedes(Ranked other) const {
    return value > other.value || (value == other.value && index < other.index);
  }

  /// Takes a candidate that comes earlier, but after `bound`.
  GPU_FUNCTION void improve(Ranked candidate, Ranked bound) {
    if (bound.precedes(candidate) && candidate.precedes(*this)) {
      *this = candidate;
    }
  }
};

struct Earlier {
  GPU_FUNCTION Ranked operator()(Ranked left, Ranked right) const {
    return left.precedes(right) ? left : right;
  }
};

/// Within each run of `Count` lanes. `combine` must be commutative.
template <int Count, class Value, class Combine>
GPU_FUNCTION Value reduce_lanes(Value value, Combine combine) {
  GPU_UNROLL
  for (int mask = Count / 2; mask > 0; mask /= 2) {
    value = combine(value, shuffle_xor(value, mask));
  }
  return value;
}

template <class Value, class Combine>
GPU_FUNCTION Value reduce_warp(Value value, Combine combine) {
  return reduce_lanes<lanes>(value, combine);
}

/// Reduces within each warp, then shows every thread each warp's result in turn: `visit(warp,
/// value)`. Shared memory must be a ReductionSlots.
template <class Value, class Combine, class Visit>
GPU_FUNCTION void visit_warp_results(Value value, int threads, Combine combine, Visit visit) {
  static_assert(sizeof(Value) <= sizeof(ReductionSlots::slots[0]));
  auto* slots = shared<Value>();
  value = reduce_warp(value, combine);
  if (lane_index() == 0) {
    slots[warp_index()] = value;
  }
  barrier();
  for (int warp = 0; warp < threads / lanes; ++warp) {
    visit(warp, slots[warp]);
  }
  barrier();  // The next reduction overwrites the slots.
}

template <class Value, class Combine>
GPU_FUNCTION Value reduce_block(Value value, int threads, Combine combine) {
  Value result = value;
  visit_warp_results(value, threads, combine, [&](int warp, Value part) {
    result = warp == 0 ? part : combine(result, part);
  });
  return result;
}

}  // namespace infersweep::kernels::gpu
