#pragma once

// What the kernels of a linear layer share: which part a block makes, and what becomes of a sum.

#include "gpu/arguments.hpp"
#include "gpu/device/vendor.cuh"

namespace infersweep::kernels::gpu {

/// What turns the sums of one weight row into its outputs.
struct Affine {
  float scale;
  float bias;

  GPU_FUNCTION float operator()(float sum) const { return sum * scale + bias; }
};

GPU_FUNCTION Affine affine_of(const WeightView& weight, int row) {
  return {weight.scales == nullptr ? 1 : weight.scales[row],
          weight.bias == nullptr ? 0 : weight.bias[row]};
}

/// `up` counts only for a SwiGLU.
GPU_FUNCTION void store_output(const LinearArguments& arguments, int row, int feature, float value,
                               float up) {
  const std::size_t at = static_cast<std::size_t>(row) * arguments.features + feature;
  if (arguments.epilogue == Epilogue::swiglu) {
    const float gate = value * fast_inverse(1 + fast_exp2(-value * log2_e));
    static_cast<Bf16*>(arguments.output)[at] = round_to_bf16(gate * up);
  } else {
    static_cast<float*>(arguments.output)[at] = value;
  }
}

/// A block's part of a product. Rows and features past the edges repeat the last one, so that loads
/// need no branches, and their sums are dropped.
///
/// For a SwiGLU the block's weight rows alternate between `Run` gate rows and the up rows of the
/// same features, which puts both in reach of one thread.
template <int Run>
class LinearPart {
 public:
  GPU_FUNCTION LinearPart(const LinearArguments& arguments, LinearBlock block)
      : arguments_(arguments), gated_(arguments.epilogue == Epilogue::swiglu) {
    const int row_blocks = (arguments.rows + block.rows - 1) / block.rows;
    int index = block_index();
    int band_start = 0;
    int band_height = row_blocks;
    if (block.rows == gemm_block.rows) {
      const int columns = (arguments.weight.rows + block.weight_rows - 1) / block.weight_rows;
      band_start = index / (band_blocks * columns) * band_blocks;
      band_height = smaller(band_blocks, row_blocks - band_start);
      index -= band_start * columns;
    }
    first_row_ = (band_start + index % band_height) * block.rows;
    first_feature_ = index / band_height * (gated_ ? block.weight_rows / 2 : block.weight_rows);
  }

  [[nodiscard]] GPU_FUNCTION int rows_left() const { return arguments_.rows - first_row_; }

  [[nodiscard]] GPU_FUNCTION const Piece* input(int row, int group) const {
    return arguments_.input +
           (source_row(row) * arguments_.weight.groups + group) * 2 * slab_row_pieces;
  }

  [[nodiscard]] GPU_FUNCTION int weight_row(int column) const {
    return smaller(feature(column), arguments_.features - 1) +
           (is_up(column) ? arguments_.features : 0);
  }

  [[nodiscard]] GPU_FUNCTION bool is_up(int column) const {
    return gated_ && column / Run % 2 == 1;
  }

  [[nodiscard]] GPU_FUNCTION bool gated() const { return gated_; }
  [[nodiscard]] GPU_FUNCTION bool adds() const { return arguments_.epilogue == Epilogue::add; }

  // A kernel should load all that it needs from these two before it stores anything. The compiler
  // cannot move a load above a store, and would wait for each in turn.

  [[nodiscard]] GPU_FUNCTION Affine affine(int column) const {
    return affine_of(arguments_.weight, weight_row(column));
  }

  /// What an output is added to.
  [[nodiscard]] GPU_FUNCTION float earlier(int row, int column) const {
    const std::size_t at = source_row(row) * arguments_.features + weight_row(column);
    return adds() ? static_cast<float*>(arguments_.output)[at] : 0;
  }

  /// For a column that is not an up row. `up` is the value `Run` columns further on.
  GPU_FUNCTION void store(int row, int column, float value, float up) const {
    if (row < rows_left() && feature(column) < arguments_.features) {
      store_output(arguments_, first_row_ + row, feature(column), value, up);
    }
  }

 private:
  /// Blocks run down a band of this many before they move on to other weights, so that those that
  /// run together share both their inputs and their weights in the cache.
  static constexpr int band_blocks = 8;

  [[nodiscard]] GPU_FUNCTION std::size_t source_row(int row) const {
    return smaller(first_row_ + row, arguments_.rows - 1);
  }

  [[nodiscard]] GPU_FUNCTION int feature(int column) const {
    return first_feature_ + (gated_ ? column / (2 * Run) * Run + column % Run : column);
  }

  const LinearArguments& arguments_;
  bool gated_;
  int first_row_;
  int first_feature_;
};

GPU_FUNCTION void finish_product(const FinishArguments& arguments) {
  constexpr int block_features = plain_block_threads * finish_batch;
  const LinearArguments& linear = arguments.linear;
  const int row_blocks = (linear.features + block_features - 1) / block_features;
  const int row = block_index() / row_blocks;
  const int first = block_index() % row_blocks * block_features + thread_index();
  const float* sums = arguments.sums + static_cast<std::size_t>(row) * linear.weight.rows;
  const int first_up = linear.weight.rows - linear.features;

  float values[finish_batch][2];
  GPU_UNROLL
  for (int index = 0; index < finish_batch; ++index) {
    const int feature = smaller(first + index * plain_block_threads, linear.features - 1);
    values[index][0] = affine_of(linear.weight, feature)(sums[feature]);
    values[index][1] = affine_of(linear.weight, first_up + feature)(sums[first_up + feature]);
  }
  GPU_UNROLL
  for (int index = 0; index < finish_batch; ++index) {
    if (const int feature = first + index * plain_block_threads; feature < linear.features) {
      store_output(linear, row, feature, values[index][0], values[index][1]);
    }
  }
}

}  // namespace infersweep::kernels::gpu
