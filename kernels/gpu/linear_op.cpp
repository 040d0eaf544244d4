#include "gpu/linear_op.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// A step with more rows than the scratch holds is taken in chunks.
constexpr int most_gated_rows = 2048;

/// Up to here the tiled kernel would have too few blocks to draw the memory's bandwidth.
constexpr int most_gemv_rows = 2 * wide_gemv_block.rows;

template <class Element>
std::span<Element> take(Arena& arena, std::size_t count) {
  return {arena.take<Element>(count), count};
}

LinearOutput later_rows(LinearOutput output, std::size_t first) {
  output.data = static_cast<std::byte*>(output.data) +
                first * output.stride * (output.is_narrow() ? sizeof(Bf16) : sizeof(float));
  return output;
}

}  // namespace

LinearOp::LinearOp(const StepLimits& limits, Products products, bool has_library, Arena& arena)
    : products_(std::move(products)), has_library_(has_library) {
  if (!has_library) {
    return;
  }
  // A GLU's output is the next layer's input, so it is no wider than that.
  const std::size_t depth = round_up(limits.linear_columns, group_depth);
  gated_sums_ = take<float>(arena, std::min(limits.rows, most_gated_rows) * 2 * depth);
  if (limits.rows > most_gemv_rows) {
    unpacked_ = take<Bf16>(arena, limits.coded_weights);
  }
}

bool LinearOp::suits_library(const Weight& weight, int rows, const LinearOutput& output) const {
  const WeightShape& shape = weight.shape;
  const std::size_t features = shape.rows;
  const bool has_room = shape.gated ? gated_sums_.size() >= (gemv_block.rows + 1) * features
                                    : reinterpret_cast<std::uintptr_t>(output.data) % 16 == 0 &&
                                          output.stride % 4 == 0;
  if (!has_library_ || !has_room || shape.rows % piece_values != 0) {
    return false;
  }
  if (is_coded(shape.format)) {
    return rows > most_gemv_rows && !products_.narrows(shape) &&
           features * round_up(shape.columns, group_depth) <= unpacked_.size();
  }
  return shape.format == WeightFormat::bf16 && rows > gemv_block.rows;
}

bool LinearOp::try_library(Queue& queue, Rows<const Bf16> input, const Weight& weight,
                           const LinearOutput& output) const {
  const WeightShape& shape = weight.shape;
  const Rows<float> sums =
      shape.gated ? Rows<float>{gated_sums_.data(), input.count, shape.rows}
                  : Rows<float>{static_cast<float*>(output.data), input.count, output.stride};
  const void* values = weight.data;
  if (!queue.multiply_with_library({.input = input.data,
                                    .weights = is_coded(shape.format) ? unpacked_.data() : values,
                                    .output = sums.data,
                                    .rows = input.count,
                                    .features = shape.rows,
                                    .depth = input.width,
                                    .output_stride = sums.width,
                                    .accumulate = output.epilogue == Epilogue::add})) {
    return false;
  }
  if (shape.gated || weight.bias != nullptr) {
    const int features = shape.gated ? shape.rows / 2 : shape.rows;
    queue.launch("finish_linear", {input.count * row_slices(features), plain_block_threads},
                 FinishArguments{sums, weight.bias, features, output});
  }
  return true;
}

void LinearOp::run_own(Queue& queue, Rows<const Bf16> input, const Weight& weight,
                       const Stack& stack, const LinearOutput& output) const {
  const int rows = input.count / stack.heads;
  const ProductKernel& few_rows = rows <= gemv_block.rows ? gemv_kernel : wide_gemv_kernel;
  const ProductKernel& kernel = rows <= most_gemv_rows ? few_rows : gemm_kernel;
  products_.launch(
      queue, kernel,
      {input, weight, stack, divide_up(rows, kernel.block.rows) * stack.heads, output});
}

void LinearOp::run(Queue& queue, Rows<const Bf16> input, const Weight& weight,
                   const LinearOutput& output) const {
  const WeightShape& shape = weight.shape;
  const Rows<const Bf16> padded = products_.pad(queue, input);
  if (!suits_library(weight, input.count, output)) {
    run_own(queue, padded, weight, {}, output);
    return;
  }
  if (is_coded(shape.format)) {
    queue.launch(kernel_for("unpack", shape.format), {shape.rows, plain_block_threads},
                 UnpackArguments{view_of(weight), reinterpret_cast<Piece*>(unpacked_.data())});
  }
  const int chunk_rows =
      shape.gated ? static_cast<int>(gated_sums_.size() / shape.rows) : input.count;
  for (int first = 0; first < input.count; first += chunk_rows) {
    const Rows<const Bf16> chunk{padded.row(first), std::min(chunk_rows, input.count - first),
                                 padded.width};
    if (!try_library(queue, chunk, weight, later_rows(output, first))) {
      run_own(queue, chunk, weight, {}, later_rows(output, first));
    }
  }
}

void LinearOp::run_heads(Queue& queue, Heads<const Bf16> input, const WeightStack& weights,
                         Heads<Bf16> output) const {
  run_own(queue, {input.data, input.rows * input.count, input.head_stride}, weights.first,
          {.stride = weights.stride, .heads = input.count},
          {Epilogue::narrow, output.data, output.head_stride});
}

}  // namespace infersweep::kernels::gpu
