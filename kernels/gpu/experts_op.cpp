#include "gpu/experts_op.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// Each expert that has any routes may end in a short run.
int most_runs(int routes, int experts, int run_rows) {
  return routes / run_rows + std::min(routes, experts);
}

const ProductKernel& kernel_for_mean(int routes, int experts) {
  if (routes <= experts * gemv_block.rows * 3 / 4) {
    return gemv_kernel;
  }
  return routes <= experts * wide_gemv_block.rows / 2 ? wide_gemv_kernel : gemm_kernel;
}

}  // namespace

ExpertsOp::ExpertsOp(const StepLimits& limits, Products products, Tiles tiles, Arena& arena)
    : products_(std::move(products)), tiles_(tiles), router_experts_(limits.experts.count) {
  const ExpertLayout& experts = limits.experts;
  const int routes = limits.rows * experts.chosen;
  runs_ = arena.take<RowRun>(most_runs(routes, experts.count, gemv_block.rows));
  order_ = arena.take<std::int32_t>(routes);
  activated_ = arena.take_rows<Bf16>(routes, round_up(experts.width, group_depth)).data;
  results_ = arena.take_rows<Bf16>(routes, experts.hidden_size).data;
}

ExpertsOp::Plan ExpertsOp::plan(Queue& queue, Rows<const Route> routes,
                                const Experts& experts) const {
  const int count = routes.count * routes.width;
  const int stacked = experts.down.count;
  // So few routes seldom share an expert, and sorting would cost a launch. On RDNA3, other engines'
  // grouped NVFP4 kernels have faulted, so there prefill takes the path of decode too.
  const bool is_route_wise =
      routes.count == 1 || count <= router_experts_ / 4 ||
      (tiles_ == Tiles::wmma && experts.down.first.shape.format == WeightFormat::nvfp4);
  if (is_route_wise) {
    return {gemv_kernel, {.routes = routes.data}, count};
  }
  const ProductKernel& kernel = kernel_for_mean(count, router_experts_);
  const int runs = most_runs(count, stacked, kernel.block.rows);
  queue.launch("sort_routes", {1, max_experts, sizeof(SortShared)},
               SortArguments{.routes = routes.data,
                             .route_count = count,
                             .experts = stacked,
                             .run_shift = std::countr_zero<unsigned>(kernel.block.rows),
                             .run_count = runs,
                             .runs = runs_,
                             .order = order_,
                             .map = experts.map});
  return {kernel, {.runs = runs_, .order = order_}, runs};
}

void ExpertsOp::run(Queue& queue, Rows<const Bf16> input, Rows<const Route> routes,
                    const Experts& experts, Rows<float> output) const {
  const Plan blocks = plan(queue, routes, experts);
  const auto multiply = [&](Rows<const Bf16> rows, int outputs_per_row, const WeightStack& weights,
                            const LinearOutput& target) {
    Stack stack = blocks.stack;
    stack.stride = weights.stride;
    stack.map = experts.map;
    stack.outputs_per_input = outputs_per_row;
    products_.launch(queue, blocks.kernel, {rows, weights.first, stack, blocks.row_blocks, target});
  };
  const Rows<Bf16> activated{activated_, routes.count * routes.width,
                             round_up(experts.down.first.shape.columns, group_depth)};
  multiply(products_.pad(queue, input), routes.width, experts.gate_up,
           {Epilogue::glu, activated.data, activated.width, experts.glu});
  multiply(activated, 1, experts.down, {Epilogue::narrow, results_, output.width});
  queue.launch("combine_routes", {output.count * row_slices(output.width), plain_block_threads},
               CombineArguments{routes, results_, output, experts.map});
}

}  // namespace infersweep::kernels::gpu
