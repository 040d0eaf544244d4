#include "gpu/products.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {

int ProductKernel::column_blocks(const WeightShape& shape) const {
  return divide_up(shape.rows, block.weight_rows);
}

ProductKernel stream_kernel(int rows, WeightFormat format) {
  constexpr std::array stems = {"stream16", "stream32", "stream64", "stream128"};
  const auto tiles =
      std::bit_ceil<unsigned>(divide_up(std::min(rows, most_stream_rows), tile_size));
  const int block_rows = static_cast<int>(tiles) * tile_size;
  const int warps = stream_warps(block_rows, format);
  return {stems.at(std::countr_zero(tiles)),
          {block_rows, warps * stream_warp_rows},
          2 * sizeof(Bf16) * block_rows * group_depth * stream_stage_groups(block_rows, format),
          warps};
}

LinearOutput with_alignment(LinearOutput output, int features) {
  const std::size_t run_bytes = 4 * (output.is_narrow() ? sizeof(Bf16) : sizeof(float));
  output.is_aligned = features % 4 == 0 && output.stride % 4 == 0 &&
                      reinterpret_cast<std::uintptr_t>(output.data) % run_bytes == 0;
  return output;
}

Products::Products(const StepLimits& limits, std::vector<WeightFormat> narrow_formats, Arena& arena)
    : narrow_formats_(std::move(narrow_formats)) {
  const int columns = std::max(limits.linear_columns, limits.experts.hidden_size);
  padded_ = arena.take_rows<Bf16>(limits.rows, round_up(columns, group_depth)).data;
  if (!narrow_formats_.empty()) {
    const int routes = limits.rows * (limits.experts.chosen + 1);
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
  const WeightView weight = view_of(product.weight);
  const DepthSplit split = product.split.groups > 0 ? product.split : DepthSplit{weight.groups};
  const int features = shape.rows / (product.output.epilogue == Epilogue::glu ? 2 : 1);
  constexpr int early_bytes = 64 * 1024;
  const LinearArguments arguments{.input = reinterpret_cast<const Piece*>(product.input.data),
                                  .input_stride = product.input.width / piece_values,
                                  .rows = product.input.count / product.stack.heads,
                                  .row_blocks = product.row_blocks,
                                  .weight = weight,
                                  .stack = product.stack,
                                  .split = split,
                                  .output = with_alignment(product.output, features),
                                  .early_bytes = product.stack.stride == 0 ? early_bytes : 0};
  const int blocks =
      product.row_blocks * kernel.column_blocks(shape) * divide_up(weight.groups, split.groups);
  const int threads = queue.threads_in(kernel.warps);
  if (kernel.stem != gemm_kernel.stem || !narrows(shape)) {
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
