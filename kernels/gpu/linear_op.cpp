#include "gpu/linear_op.hpp"

#include <algorithm>

#include "base/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

// A step with more rows than the scratch holds is taken in chunks.
constexpr int most_padded_rows = 256;
constexpr int most_gated_rows = 2048;

/// Up to here the tiled kernel would have too few blocks to draw the memory's bandwidth.
constexpr int most_gemv_rows = 2 * wide_gemv_block.rows;

void launch_own_kernel(Queue& queue, const LinearArguments& arguments, WeightFormat format) {
  const auto launch = [&](const char* stem, LinearBlock block, std::size_t shared_bytes) {
    const int blocks =
        divide_up(arguments.rows, block.rows) * divide_up(arguments.weight.rows, block.weight_rows);
    queue.launch(kernel_for(stem, format),
                 {blocks, queue.threads_in(tile_block_warps), shared_bytes}, arguments);
  };
  if (arguments.rows <= gemv_block.rows) {
    launch("gemv", gemv_block, sizeof(GemvShared));
  } else if (arguments.rows <= most_gemv_rows) {
    launch("wide_gemv", wide_gemv_block, sizeof(GemvShared));
  } else {
    launch("gemm", gemm_block, sizeof(GemmShared));
  }
}

template <class Element>
std::span<Element> take(Arena& arena, std::size_t count) {
  return {arena.take<Element>(count), count};
}

}  // namespace

LinearOp::LinearOp(const StepLimits& limits, bool has_library, Arena& arena)
    : has_library_(has_library) {
  const std::size_t depth = round_up(limits.linear_columns, group_depth);
  padded_input_ = take<Bf16>(arena, std::min(limits.rows, most_padded_rows) * depth);
  if (has_library) {
    // A SwiGLU's output is the next layer's input, so it is no wider than that.
    gated_sums_ = take<float>(arena, std::min(limits.rows, most_gated_rows) * 2 * depth);
  }
}

bool LinearOp::suits_library(const Weight& weight, int rows) const {
  const std::size_t least_sums = static_cast<std::size_t>(gemv_block.rows + 1) * weight.shape.rows;
  return has_library_ && weight.shape.format == WeightFormat::bf16 && rows > gemv_block.rows &&
         weight.shape.rows % piece_values == 0 &&
         (!weight.shape.gated || gated_sums_.size() >= least_sums);
}

bool LinearOp::try_library(Queue& queue, const LinearArguments& arguments) const {
  const bool gated = arguments.epilogue == Epilogue::swiglu;
  float* sums = gated ? gated_sums_.data() : static_cast<float*>(arguments.output);
  if (!queue.multiply_with_library({.input = arguments.input,
                                    .weights = arguments.weight.values,
                                    .output = sums,
                                    .rows = arguments.rows,
                                    .features = arguments.weight.rows,
                                    .depth = arguments.weight.groups * group_depth,
                                    .accumulate = arguments.epilogue == Epilogue::add})) {
    return false;
  }
  if (gated || arguments.weight.bias != nullptr) {
    FinishArguments finish{sums, arguments};
    finish.linear.epilogue = gated ? Epilogue::swiglu : Epilogue::store;
    const int row_blocks = divide_up(arguments.features, plain_block_threads * finish_batch);
    queue.launch("finish_linear", {arguments.rows * row_blocks, plain_block_threads}, finish);
  }
  return true;
}

void LinearOp::run(Queue& queue, Rows<const Bf16> input, const Weight& weight, Epilogue epilogue,
                   void* output) const {
  const bool gated = epilogue == Epilogue::swiglu;
  const int features = gated ? weight.shape.rows / 2 : weight.shape.rows;
  const std::size_t output_row_bytes = features * (gated ? sizeof(Bf16) : sizeof(float));
  const int depth = round_up(input.width, group_depth);
  const bool pads = depth != input.width;

  std::size_t chunk_rows = input.count;
  if (pads) {
    chunk_rows = std::min(chunk_rows, padded_input_.size() / depth);
  }
  if (gated && suits_library(weight, input.count)) {
    chunk_rows = std::min(chunk_rows, gated_sums_.size() / weight.shape.rows);
  }

  for (int first = 0; first < input.count; first += static_cast<int>(chunk_rows)) {
    const int rows = std::min(static_cast<int>(chunk_rows), input.count - first);
    const Bf16* chunk = input.row(first);
    if (pads) {
      queue.launch("pad_rows", {rows, plain_block_threads},
                   PadArguments{{chunk, rows, input.width}, {padded_input_.data(), rows, depth}});
      chunk = padded_input_.data();
    }
    const LinearArguments arguments{
        .input = reinterpret_cast<const Piece*>(chunk),
        .rows = rows,
        .weight = view_of(weight),
        .epilogue = epilogue,
        .output = static_cast<std::byte*>(output) + first * output_row_bytes,
        .features = features};
    if (!suits_library(weight, rows) || !try_library(queue, arguments)) {
      launch_own_kernel(queue, arguments, weight.shape.format);
    }
  }
}

}  // namespace infersweep::kernels::gpu
