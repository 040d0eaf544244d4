#include "gpu/products.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {

Products::Products(const StepLimits& limits, std::vector<WeightFormat> narrow_formats, Arena& arena)
    : narrow_formats_(std::move(narrow_formats)) {
  const int columns = std::max(limits.linear_columns, limits.experts.hidden_size);
  padded_ = arena.take_rows<Bf16>(limits.rows, round_up(columns, group_depth)).data;
  if (!narrow_formats_.empty()) {
    const int routes = limits.rows * limits.experts.chosen;
    narrowed_ = arena.take<std::byte>(
        std::max(weight_bytes({WeightFormat::fp8, limits.rows, columns}),
                 weight_bytes({WeightFormat::fp8, routes, limits.experts.width})));
  }
}

bool Products::narrows(const WeightShape& shape) const {
  return shape.may_narrow_inputs && std::ranges::count(narrow_formats_, shape.format) > 0;
}

void Products::launch(Queue& queue, const ProductKernel& kernel, const Product& product) const {
  const WeightShape& shape = product.weight.shape;
  const LinearArguments arguments{.input = reinterpret_cast<const Piece*>(product.input.data),
                                  .input_stride = product.input.width / piece_values,
                                  .rows = product.input.count / product.stack.heads,
                                  .row_blocks = product.row_blocks,
                                  .weight = view_of(product.weight),
                                  .stack = product.stack,
                                  .output = product.output};
  const int blocks = product.row_blocks * divide_up(shape.rows, kernel.block.weight_rows);
  const int threads = queue.threads_in(tile_block_warps);
  if (kernel.block.rows != gemm_block.rows || !narrows(shape)) {
    queue.launch(kernel_for(kernel.stem, shape.format), {blocks, threads, kernel.shared_bytes},
                 arguments);
    return;
  }
  const NarrowArguments narrow{
      arguments, view_of({{shape.format, product.input.count, shape.columns}, narrowed_})};
  queue.launch(kernel_for("narrow_rows", shape.format),
               {product.input.count, plain_block_threads, sizeof(ReductionSlots)}, narrow);
  queue.launch(kernel_for("narrow_gemm", shape.format), {blocks, threads, sizeof(NarrowShared)},
               narrow);
}

Rows<const Bf16> Products::pad(Queue& queue, Rows<const Bf16> input) const {
  if (input.width % group_depth == 0) {
    return input;
  }
  const Rows<Bf16> padded{padded_, input.count, round_up(input.width, group_depth)};
  queue.launch("pad_rows", {input.count, plain_block_threads}, PadArguments{input, padded});
  return padded;
}

}  // namespace infersweep::kernels::gpu
