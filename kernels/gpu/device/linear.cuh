#pragma once

// What the kernels of a linear layer share: which part a block makes, and what becomes of a sum.

#include "gpu/device/outputs.cuh"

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

/// A block's part of a product. Rows and features past the edges repeat the last one, so that loads
/// need no branches, and their sums are dropped.
///
/// For a GLU the block's weight rows alternate between `Run` gate rows and the up rows of the same
/// features, which puts both in reach of one thread.
template <int Run>
class LinearPart {
 public:
  GPU_FUNCTION LinearPart(const LinearArguments& arguments, LinearBlock block)
      : arguments_(arguments), weight_(arguments.weight), output_(arguments.output) {
    const int columns = (weight_.rows + block.weight_rows - 1) / block.weight_rows;
    split_ = block_index() / (arguments.row_blocks * columns);
    int index = block_index() - split_ * arguments.row_blocks * columns;
    int band_start = 0;
    int band_height = arguments.row_blocks;
    if (block.rows == gemm_block.rows) {
      band_start = index / (band_blocks * columns) * band_blocks;
      band_height = smaller(band_blocks, arguments.row_blocks - band_start);
      index -= band_start * columns;
    }
    first_feature_ = index / band_height * (gated() ? block.weight_rows / 2 : block.weight_rows);
    run_ = find_run(band_start + index % band_height, block.rows);
    if (is_shared()) {
      weight_ = arguments.stack.shared.weight;
      if (arguments.stack.shared.sums != nullptr) {
        output_.epilogue = Epilogue::store;
        output_.data = arguments.stack.shared.sums;
      }
    } else {
      weight_.advance(run_.matrix, arguments.stack.map.place_of(run_.matrix),
                      arguments.stack.stride);
    }
  }

  // The block takes the groups of the depth between these.
  [[nodiscard]] GPU_FUNCTION int first_group() const { return split_ * arguments_.split.groups; }
  [[nodiscard]] GPU_FUNCTION int end_group() const {
    return smaller(first_group() + arguments_.split.groups, weight_.groups);
  }

  [[nodiscard]] GPU_FUNCTION const WeightView& weight() const { return weight_; }

  /// A block with none must end at once.
  [[nodiscard]] GPU_FUNCTION int rows() const { return run_.rows; }

  [[nodiscard]] GPU_FUNCTION int input_row(int row) const {
    const Stack& stack = arguments_.stack;
    return is_shared() ? output_row(row) - stack.shared.first_output + stack.shared.first_input
                       : output_row(row) / stack.outputs_per_input;
  }

  /// In pieces.
  [[nodiscard]] GPU_FUNCTION std::uint32_t input_start(int row) const {
    return static_cast<std::uint32_t>(input_row(row)) * arguments_.input_stride;
  }

  [[nodiscard]] GPU_FUNCTION const Piece* input(std::uint32_t start, int group) const {
    return arguments_.input + (start + group * 2 * slab_row_pieces);
  }

  [[nodiscard]] GPU_FUNCTION int weight_row(int column) const {
    return smaller(feature(column), features() - 1) + (is_up(column) ? features() : 0);
  }

  [[nodiscard]] GPU_FUNCTION bool is_up(int column) const {
    return gated() && column / Run % 2 == 1;
  }

  [[nodiscard]] GPU_FUNCTION const LinearOutput& output() const { return output_; }
  [[nodiscard]] GPU_FUNCTION bool gated() const {
    return arguments_.output.epilogue == Epilogue::glu;
  }
  [[nodiscard]] GPU_FUNCTION bool adds() const {
    return arguments_.output.epilogue == Epilogue::add;
  }

  // A kernel should load all that it needs from these three before it stores anything. The compiler
  // cannot move a load above a store, and would wait for each in turn.

  [[nodiscard]] GPU_FUNCTION std::size_t output_start(int row) const {
    return static_cast<std::size_t>(output_row(row)) * output().stride +
           split_ * arguments_.split.output_stride;
  }

  [[nodiscard]] GPU_FUNCTION Affine affine(int column) const {
    return affine_of(weight_, weight_row(column));
  }

  // These take adjacent columns from a multiple of their count, which are not up rows, in a row
  // that the block has.

  /// Adds what the outputs hold, if that is the epilogue.
  template <int Count>
  GPU_FUNCTION void add_earlier(std::size_t start, int column, float (&values)[Count]) const {
    if (adds()) {
      add_outputs(output(), start + feature(column), features() - feature(column), values);
    }
  }

  template <int Count>
  GPU_FUNCTION void store(std::size_t start, int column, const float (&values)[Count]) const {
    store_outputs(output(), start + feature(column), features() - feature(column), values);
  }

 private:
  /// Blocks run down a band of this many before they move on to other weights, so that those that
  /// run together share both their inputs and their weights in the cache.
  static constexpr int band_blocks = 8;

  static constexpr int shared_matrix = -1;

  [[nodiscard]] GPU_FUNCTION bool is_shared() const { return run_.matrix == shared_matrix; }

  [[nodiscard]] GPU_FUNCTION RowRun find_run(int row_block, int block_rows) const {
    const Stack& stack = arguments_.stack;
    if (stack.shared.rows > 0 && row_block >= stack.shared.first_block) {
      const int first = (row_block - stack.shared.first_block) * block_rows;
      return {shared_matrix, stack.shared.first_output + first,
              smaller(block_rows, stack.shared.rows - first)};
    }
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
    return stack.runs == nullptr || is_shared() ? place : stack.order[place];
  }

  [[nodiscard]] GPU_FUNCTION int features() const { return weight_.rows >> (gated() ? 1 : 0); }

  [[nodiscard]] GPU_FUNCTION int feature(int column) const {
    return first_feature_ + (gated() ? column / (2 * Run) * Run + column % Run : column);
  }

  const LinearArguments& arguments_;
  WeightView weight_;
  LinearOutput output_;
  RowRun run_;
  int first_feature_;
  int split_;
};

/// The weights are all that a product can ask for before its input is there. They are taken from
/// the start of each half, because the first blocks of a GLU read both.
GPU_FUNCTION void while_waiting(const LinearArguments& arguments) {
  constexpr int line_bytes = 128;
  constexpr int least_threads = 4 * lanes;
  const std::size_t half = (arguments.weight.group_scales - arguments.weight.values) / 2;
  const bool is_gated = arguments.output.epilogue == Epilogue::glu;
  const std::size_t first = static_cast<std::size_t>(block_index()) * arguments.early_bytes;
  if (thread_index() >= least_threads || first >= most_early_bytes) {
    return;
  }
  GPU_NO_UNROLL
  for (int offset = thread_index() * line_bytes; offset < arguments.early_bytes;
       offset += least_threads * line_bytes) {
    const std::size_t line = (first + offset) / line_bytes;
    const std::size_t at = is_gated ? line / 2 * line_bytes + line % 2 * half : first + offset;
    if (at < 2 * half) {
      prefetch_line(arguments.weight.values + at);
    }
  }
}

}  // namespace infersweep::kernels::gpu
