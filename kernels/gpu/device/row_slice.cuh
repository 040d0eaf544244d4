#pragma once

#include "gpu/arguments.hpp"
#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

/// A thread's `slice_batch` columns of one row, on a grid of row_slices() plain blocks for each
/// row. They may lie past the width.
struct RowSlice {
  int row;
  int first;

  GPU_FUNCTION explicit RowSlice(int width)
      : row(block_index() / row_slices(width)),
        first(block_index() % row_slices(width) * plain_block_threads * slice_batch +
              thread_index()) {}

  [[nodiscard]] GPU_FUNCTION int column(int index) const {
    return first + index * plain_block_threads;
  }
};

/// Loads all of a slice before it stores any, since the compiler cannot move a load above a store.
template <class Compute, class Store>
GPU_FUNCTION void map_slice(int width, Compute compute, Store store) {
  const RowSlice slice(width);
  float values[slice_batch];
  GPU_UNROLL
  for (int index = 0; index < slice_batch; ++index) {
    values[index] = compute(slice.row, smaller(slice.column(index), width - 1));
  }
  GPU_UNROLL
  for (int index = 0; index < slice_batch; ++index) {
    if (slice.column(index) < width) {
      store(slice.row, slice.column(index), values[index]);
    }
  }
}

}  // namespace infersweep::kernels::gpu
