#include "gpu/library_fp8.hpp"

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {

bool suits_fp8_library(const WeightShape& shape) {
  const int multiple = fp8_row_multiple * (shape.gated ? 2 : 1);
  return shape.format == WeightFormat::fp8 && shape.may_narrow_inputs && shape.rows % multiple == 0;
}

LibraryFp8::LibraryFp8(std::size_t input_values, std::size_t weights, Arena& arena)
    : codes_(arena.take<std::byte>(input_values)),
      // CUTLASS reads the scales of a whole tile of rows, past the last one too.
      input_scales_(arena.take<float>(input_values / coded_depth + 128)),
      weight_scales_(arena.take<float>(weights / coded_depth)) {}

Fp8Operand LibraryFp8::operand(int rows, const WeightShape& shape) const {
  return {codes_, input_scales_, round_up(rows, fp8_row_multiple),
          divide_up(shape.columns, coded_depth)};
}

void LibraryFp8::prepare(Queue& queue, LibraryFp8Arguments arguments,
                         const WeightStack& weights) const {
  const int groups = arguments.operand.groups;
  arguments.input_blocks =
      divide_up(arguments.rows * groups * (coded_depth / piece_values), plain_block_threads);
  arguments.weight = view_of(weights.first);
  arguments.weight_stride = weights.stride;
  arguments.matrices = weights.count;
  arguments.weight_scales = weight_scales_;
  const int scale_threads =
      weights.count * weights.first.shape.rows * divide_up(groups, library_scale_batch);
  queue.launch(
      "prepare_library_fp8",
      {arguments.input_blocks + divide_up(scale_threads, plain_block_threads), plain_block_threads},
      arguments);
}

}  // namespace infersweep::kernels::gpu
