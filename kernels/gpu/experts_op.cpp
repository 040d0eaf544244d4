#include "gpu/experts_op.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"
#include "gpu/layer_arguments.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// Each expert's first route starts a run, and then each so many routes may start another.
int most_runs(int routes, int experts, int run_rows) {
  const int firsts = std::min(routes, experts);
  return firsts + (routes - firsts) / run_rows;
}

bool can_join(const Experts& experts, const SharedExpert* shared) {
  return shared != nullptr && shared->gate_up.shape == experts.gate_up.first.shape &&
         shared->down.shape == experts.down.first.shape && shared->glu == experts.glu;
}

}  // namespace

ExpertsOp::ExpertsOp(const Queue& queue, const StepLimits& limits, Products products, Tiles tiles,
                     Arena& arena)
    : products_(std::move(products)), tiles_(tiles), router_experts_(limits.experts.count) {
  const ExpertLayout& experts = limits.experts;
  const int routes = limits.rows * experts.chosen;
  runs_ = arena.take<RowRun>(most_runs(routes, experts.count, gemv_block.rows));
  order_ = arena.take<std::int32_t>(routes);
  places_ = arena.take<std::int32_t>(routes);
  starts_ = arena.take<std::int32_t>(experts.count + 1);
  const int shared_rows = experts.count > 0 ? limits.rows : 0;
  activated_ =
      arena.take_rows<Bf16>(routes + shared_rows, round_up(experts.width, group_depth)).data;
  results_ = arena.take_rows<Bf16>(routes, experts.hidden_size).data;
  shared_results_ = arena.take_rows<float>(shared_rows, experts.hidden_size).data;
  if (queue.has(Library::experts) && limits.narrows_fp8) {
    const std::size_t hidden = round_up(experts.hidden_size, coded_depth);
    const std::size_t width = round_up(experts.width, coded_depth);
    fp8_ = LibraryFp8(round_up(routes, fp8_row_multiple) * std::max(hidden, width),
                      2 * width * hidden * experts.count, arena);
    gates_and_ups_ = arena.take_rows<Bf16>(routes, 2 * experts.width).data;
  }
}

/// So few routes seldom share an expert, and sorting would cost a launch. On RDNA3, other engines'
/// grouped NVFP4 kernels have faulted, so there prefill takes the path of decode too.
bool ExpertsOp::takes_routes_singly(const ExpertProblem& problem) const {
  const int rows = row_class(problem.rows);
  return rows == 1 || rows * problem.chosen <= problem.experts / 4 ||
         (tiles_ == Tiles::wmma && problem.down.format == WeightFormat::nvfp4);
}

std::vector<ExpertsOp::Plan> ExpertsOp::plans(const Queue& queue,
                                              const ExpertProblem& problem) const {
  const int routes = row_class(problem.rows) * problem.chosen;
  const int mean_rows = takes_routes_singly(problem) ? 1 : divide_up(routes, problem.experts);
  const auto streaming = [&](int rows) {
    const ProductKernel gate_up = stream_kernel(rows, problem.gate_up.format);
    return Plan{{std::string(gate_up.stem)}, gate_up, stream_kernel(rows, problem.down.format)};
  };
  const Plan gemm{{"gemm"}, gemm_kernel, gemm_kernel};
  const Plan fitting = streaming(mean_rows * 4 / 3);

  std::vector<Plan> plans;
  if (fitting.down.block.rows == gemv_block.rows) {
    plans = {fitting,
             {{"gemv+stream16"}, gemv_kernel, fitting.down},
             {{"gemv"}, gemv_kernel, gemv_kernel}};
    // The first product is deep, and with few routes only a gemv has blocks enough for it.
    const int blocks =
        std::min(routes, problem.experts) * fitting.gate_up.column_blocks(problem.gate_up);
    if (blocks * problem.held < 2 * queue.facts().compute_units * problem.experts) {
      std::swap(plans[0], plans[1]);
    }
    return plans;
  }
  const Plan smaller = streaming(fitting.down.block.rows / 2);
  if (mean_rows <= most_stream_rows / 4) {
    plans = {fitting, smaller, {{"wide_gemv"}, wide_gemv_kernel, wide_gemv_kernel}, gemm};
  } else {
    plans = {gemm, fitting, smaller};
  }
  if (queue.has(Library::experts) && !problem.has_bias && suits_fp8_library(problem.gate_up) &&
      suits_fp8_library(problem.down)) {
    plans.insert(plans.front().name == gemm.name ? plans.begin() : plans.end(),
                 Plan{{"grouped-library-fp8", true}});
  }
  return plans;
}

int ExpertsOp::sort(Queue& queue, const Operands& operands, int run_rows) const {
  const int held = operands.experts.down.count;
  const int runs = most_runs(operands.route_count(), held, run_rows);
  queue.launch("sort_routes", {1, max_experts, sizeof(SortShared)},
               SortArguments{.routes = operands.routes.data,
                             .route_count = operands.route_count(),
                             .experts = held,
                             .run_shift = std::countr_zero<unsigned>(run_rows),
                             .run_count = runs,
                             .runs = runs_,
                             .order = order_,
                             .places = places_,
                             .starts = starts_,
                             .map = operands.experts.map});
  return runs;
}

void ExpertsOp::run_own(Queue& queue, const Plan& plan, const Operands& operands, bool singly,
                        bool joins_shared) const {
  const Experts& experts = operands.experts;
  const int routes = operands.route_count();
  const int block_rows = plan.down.block.rows;
  const int routed_blocks = singly ? routes : sort(queue, operands, block_rows);
  const int shared_rows = joins_shared ? operands.input.count : 0;
  const int row_blocks = routed_blocks + divide_up(shared_rows, block_rows);
  Stack stack =
      singly ? Stack{.routes = operands.routes.data} : Stack{.runs = runs_, .order = order_};
  stack.map = experts.map;
  const Rows<Bf16> activated{activated_, routes + shared_rows,
                             round_up(experts.down.first.shape.columns, group_depth)};

  stack.stride = experts.gate_up.stride;
  stack.outputs_per_input = operands.routes.width;
  if (joins_shared) {
    stack.shared = {view_of(operands.shared->gate_up), routed_blocks, shared_rows, 0, routes};
  }
  products_.launch(queue, plan.gate_up,
                   {products_.pad(queue, operands.input),
                    experts.gate_up.first,
                    stack,
                    row_blocks,
                    {Epilogue::glu, activated.data, activated.width, experts.glu}});

  stack.stride = experts.down.stride;
  stack.outputs_per_input = 1;
  if (joins_shared) {
    stack.shared = {
        view_of(operands.shared->down), routed_blocks, shared_rows, routes, 0, shared_results_};
  }
  products_.launch(queue, plan.down,
                   {activated,
                    experts.down.first,
                    stack,
                    row_blocks,
                    {Epilogue::narrow, results_, operands.input.width}});
}

bool ExpertsOp::run_library(Queue& queue, const Operands& operands) const {
  const Experts& experts = operands.experts;
  const int routes = operands.route_count();
  const auto multiply = [&](LibraryFp8Arguments inputs, const WeightStack& weights, Bf16* output) {
    const Fp8Operand operand = inputs.operand = fp8_.operand(routes, weights.first.shape);
    fp8_.prepare(queue, inputs, weights);
    return queue.run_library(GroupedProduct{.input = operand.codes,
                                            .input_scales = operand.scales,
                                            .input_rows = operand.rows,
                                            .weights = weights.first.data,
                                            .weight_stride = weights.stride,
                                            .weight_scales = fp8_.weight_scales(),
                                            .output = output,
                                            .starts = starts_,
                                            .experts = weights.count,
                                            .features = weights.first.shape.rows,
                                            .depth = operand.groups * coded_depth});
  };
  sort(queue, operands, gemm_block.rows);
  return multiply({.input = operands.input,
                   .rows = operands.input.count,
                   .places = {places_, operands.routes.count, operands.routes.width}},
                  experts.gate_up, gates_and_ups_) &&
         multiply({.input = {gates_and_ups_, routes, experts.gate_up.first.shape.rows},
                   .rows = routes,
                   .gated_rows = starts_ + experts.down.count,
                   .glu = experts.glu},
                  experts.down, results_);
}

void ExpertsOp::run(Queue& queue, const LinearOp& linear, const Operands& operands,
                    const LayerResult& result) const {
  const auto& [input, routes, experts, shared] = operands;
  const ExpertProblem problem{experts.gate_up.first.shape,
                              experts.down.first.shape,
                              experts.down.first.bias != nullptr,
                              router_experts_,
                              experts.down.count,
                              routes.width,
                              routes.count};
  std::vector<Plan> all = plans(queue, problem);
  if (experts.map.places != nullptr) {
    std::erase_if(all, std::mem_fn(&Plan::uses_library));  // It needs the matrices in their order.
  }
  Plan plan = queue.chooser().pick(problem, all);
  if (plan.uses_library && !run_library(queue, operands)) {
    plan = queue.chooser().instead_of_library(problem, all);
  }
  const bool joins_shared = !plan.uses_library && can_join(experts, shared);
  if (!plan.uses_library) {
    run_own(queue, plan, operands, takes_routes_singly(problem), joins_shared);
  }

  if (shared != nullptr && !joins_shared) {
    const Rows<Bf16> activated{shared->activated, input.count, shared->down.shape.columns};
    linear.run(queue, input, shared->gate_up,
               {Epilogue::glu, activated.data, activated.width, shared->glu});
    linear.run(queue, activated, shared->down, {Epilogue::store, shared_results_, input.width});
  }
  const LinearOutput output =
      result.share == nullptr
          ? LinearOutput{Epilogue::add, result.residual.data, result.residual.width}
          : LinearOutput{Epilogue::narrow, result.share, input.width};
  queue.launch(
      "combine_routes", {input.count * row_slices(input.width), plain_block_threads},
      CombineArguments{.routes = routes,
                       .map = experts.map,
                       .results = {results_, operands.route_count(), input.width},
                       .places = plan.uses_library ? places_ : nullptr,
                       .shared_results = shared == nullptr ? nullptr : shared_results_,
                       .shared_gates = shared == nullptr ? Rows<const float>{} : shared->gates,
                       .output = with_alignment(output, input.width)});
}

void ExpertsOp::run_gated(Queue& queue, const LinearOp& linear, Rows<const Bf16> input,
                          const Weight& weight, Rows<const float> gates, Rows<float> output) const {
  const int width = weight.shape.rows;
  linear.run(queue, input, weight, {Epilogue::store, shared_results_, width});
  queue.launch("combine_routes", {input.count * row_slices(width), plain_block_threads},
               CombineArguments{
                   .results = {results_, 0, width},
                   .shared_results = shared_results_,
                   .shared_gates = gates,
                   .output = with_alignment({Epilogue::add, output.data, output.width}, width)});
}

}  // namespace infersweep::kernels::gpu
