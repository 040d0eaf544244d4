#pragma once

// What the kernels of a linear layer share: which part a block makes, and what becomes of a sum.

#include "gpu/device/row_slice.cuh"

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

/// The limits let a NaN through.
GPU_FUNCTION float activate(const Glu& glu, float gate, float up) {
  gate = smaller(gate, glu.limit);
  up = -smaller(-smaller(up, glu.limit), glu.limit);
  return gate * sigmoid(glu.sharpness * gate) * (up + glu.up_offset);
}

/// `at` counts outputs.
GPU_FUNCTION void store_output(const LinearOutput& output, std::size_t at, float value) {
  if (output.is_narrow()) {
    static_cast<Bf16*>(output.data)[at] = round_to_bf16(value);
  } else {
    static_cast<float*>(output.data)[at] = value;
  }
}

/// A block's part of a product. Rows and features past the edges repeat the last one, so that loads
/// need no branches, and their sums are dropped.
///
/// For a GLU the block's weight rows alternate between `Run` gate rows and the up rows of the same
/// features, which puts both in reach of one thread.
template <int Run>
class LinearPart {
 public:
  GPU_FUNCTION LinearPart(const LinearArguments& arguments, LinearBlock block)
      : arguments_(arguments), weight_(arguments.weight) {
    int index = block_index();
    int band_start = 0;
    int band_height = arguments.row_blocks;
    if (block.rows == gemm_block.rows) {
      const int columns = (weight_.rows + block.weight_rows - 1) / block.weight_rows;
      band_start = index / (band_blocks * columns) * band_blocks;
      band_height = smaller(band_blocks, arguments.row_blocks - band_start);
      index -= band_start * columns;
    }
    first_feature_ = index / band_height * (gated() ? block.weight_rows / 2 : block.weight_rows);
    run_ = find_run(band_start + index % band_height, block.rows);
    weight_.advance(run_.matrix, arguments.stack.map.place_of(run_.matrix), arguments.stack.stride);
  }

  [[nodiscard]] GPU_FUNCTION const WeightView& weight() const { return weight_; }

  /// A block with none must end at once.
  [[nodiscard]] GPU_FUNCTION int rows() const { return run_.rows; }

  [[nodiscard]] GPU_FUNCTION int input_row(int row) const {
    return output_row(row) / arguments_.stack.outputs_per_input;
  }

  /// In pieces.
  [[nodiscard]] GPU_FUNCTION std::uint32_t input_start(int row) const {
    return static_cast<std::uint32_t>(input_row(row)) * arguments_.input_stride;
  }

  [[nodiscard]] GPU_FUNCTION const Piece* input(std::uint32_t start, int group) const {
    return arguments_.input + start + group * 2 * slab_row_pieces;
  }

  [[nodiscard]] GPU_FUNCTION int weight_row(int column) const {
    return smaller(feature(column), features() - 1) + (is_up(column) ? features() : 0);
  }

  [[nodiscard]] GPU_FUNCTION bool is_up(int column) const {
    return gated() && column / Run % 2 == 1;
  }

  [[nodiscard]] GPU_FUNCTION const LinearOutput& output() const { return arguments_.output; }
  [[nodiscard]] GPU_FUNCTION bool gated() const { return output().epilogue == Epilogue::glu; }
  [[nodiscard]] GPU_FUNCTION bool adds() const { return output().epilogue == Epilogue::add; }

  // A kernel should load all that it needs from these three before it stores anything. The compiler
  // cannot move a load above a store, and would wait for each in turn.

  [[nodiscard]] GPU_FUNCTION std::size_t output_start(int row) const {
    return static_cast<std::size_t>(output_row(row)) * output().stride;
  }

  [[nodiscard]] GPU_FUNCTION Affine affine(int column) const {
    return affine_of(weight_, weight_row(column));
  }

  /// What an output is added to.
  [[nodiscard]] GPU_FUNCTION float earlier(std::size_t start, int column) const {
    return adds() ? static_cast<float*>(output().data)[start + weight_row(column)] : 0;
  }

  /// For a row that the block has, and a column that is not an up row.
  GPU_FUNCTION void store(std::size_t start, int column, float value) const {
    if (feature(column) < features()) {
      store_output(output(), start + feature(column), value);
    }
  }

 private:
  /// Blocks run down a band of this many before they move on to other weights, so that those that
  /// run together share both their inputs and their weights in the cache.
  static constexpr int band_blocks = 8;

  [[nodiscard]] GPU_FUNCTION RowRun find_run(int row_block, int block_rows) const {
    const Stack& stack = arguments_.stack;
    if (stack.runs != nullptr) {
      return stack.runs[row_block];
    }
    if (stack.routes != nullptr) {
      const int expert = stack.routes[row_block].expert;
      const bool is_held = stack.map.holds(expert);
      return {is_held ? expert - stack.map.first : 0, row_block, is_held ? 1 : 0};
    }
    const int head = row_block % stack.heads;
    const int first = row_block / stack.heads * block_rows;
    return {head, first * stack.heads + head, smaller(block_rows, arguments_.rows - first)};
  }

  [[nodiscard]] GPU_FUNCTION int output_row(int row) const {
    const Stack& stack = arguments_.stack;
    const int place = run_.first + smaller(row, run_.rows - 1) * stack.heads;
    return stack.runs == nullptr ? place : stack.order[place];
  }

  [[nodiscard]] GPU_FUNCTION int features() const { return weight_.rows >> (gated() ? 1 : 0); }

  [[nodiscard]] GPU_FUNCTION int feature(int column) const {
    return first_feature_ + (gated() ? column / (2 * Run) * Run + column % Run : column);
  }

  const LinearArguments& arguments_;
  WeightView weight_;
  RowRun run_;
  int first_feature_;
};

GPU_FUNCTION void finish_product(const FinishArguments& arguments) {
  const LinearOutput& output = arguments.output;
  const int features = arguments.features;
  const auto sum_at = [&](int row, int at) {
    return arguments.sums.row(row)[at] + (arguments.bias == nullptr ? 0 : arguments.bias[at]);
  };
  const auto store = [&](std::size_t row, int feature, float value) {
    store_output(output, row * output.stride + feature, value);
  };
  if (output.epilogue == Epilogue::glu) {
    const auto activated = [&](int row, int feature) {
      return activate(output.glu, sum_at(row, feature), sum_at(row, features + feature));
    };
    map_slice(features, activated, store);
  } else {
    map_slice(features, sum_at, store);
  }
}

}  // namespace infersweep::kernels::gpu
