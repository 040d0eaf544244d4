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

/// `combine` must be commutative.
template <class Value, class Combine>
GPU_FUNCTION Value reduce_warp(Value value, Combine combine) {
  GPU_UNROLL
  for (int mask = lanes / 2; mask > 0; mask /= 2) {
    value = combine(value, shuffle_xor(value, mask));
  }
  return value;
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
