#pragma once

// The kernel of attention residuals.

#include "gpu/device/reduce.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

/// A thread keeps the same columns throughout, so it reads only what it wrote itself.
GPU_FUNCTION void attend_row_residuals(const ResidualArguments& arguments) {
  const ResidualBlocks& blocks = arguments.blocks;
  const int row = block_index();
  const int width = arguments.residual.width;
  const auto for_each_column = [&](auto visit) {
    GPU_UNROLL_BY(4)
    for (int column = thread_index(); column < width; column += arguments.threads) {
      visit(column);
    }
  };
  if (arguments.addend != nullptr) {
    const Bf16* addend = arguments.addend + static_cast<std::size_t>(row) * width;
    for_each_column([&](int at) { arguments.residual.row(row)[at] += to_float(addend[at]); });
  }

  ResidualShared& sums = *shared<ResidualShared>();
  GPU_NO_UNROLL
  for (int block = 0; block <= blocks.count; ++block) {
    const float* values = blocks.row_of(block, row, arguments.residual);
    float squares = 0;
    float products = 0;
    for_each_column([&](int at) {
      squares += values[at] * values[at];
      products += values[at] * blocks.scale[at] * blocks.query[at];
    });
    squares = reduce_warp(squares, Add{});
    products = reduce_warp(products, Add{});
    if (lane_index() == 0) {
      sums.by_warp[block][warp_index()] = {squares, products};
    }
  }
  barrier();
  if (const int block = thread_index(); block <= blocks.count) {
    float squares = 0;
    float products = 0;
    for (int warp = 0; warp < arguments.threads / lanes; ++warp) {
      squares += sums.by_warp[block][warp].squares;
      products += sums.by_warp[block][warp].products;
    }
    sums.scores[block] =
        products * inverse_root(squares / static_cast<float>(width) + blocks.epsilon);
  }
  barrier();

  float highest = -infinity;
  for (int block = 0; block <= blocks.count; ++block) {
    highest = fast_max(highest, sums.scores[block]);
  }
  for_each_column([&](int at) {
    float sum = 0;
    float total = 0;
    GPU_UNROLL_BY(4)
    for (int block = 0; block <= blocks.count; ++block) {
      const float weight = fast_exp(sums.scores[block] - highest);
      sum += weight * blocks.row_of(block, row, arguments.residual)[at];
      total += weight;
    }
    arguments.output.row(row)[at] = sum * fast_inverse(total);
  });
}

}  // namespace infersweep::kernels::gpu
