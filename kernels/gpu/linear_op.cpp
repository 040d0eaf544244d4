#include "gpu/linear_op.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// A library's GLU on more rows than this is taken in chunks.
constexpr int most_gated_rows = 2048;

/// Splitting the depth is tried for up to this many blocks on each compute unit.
constexpr int most_stream_blocks_per_unit = 4;

template <class Element>
std::span<Element> take(Arena& arena, std::size_t count) {
  return {arena.take<Element>(count), count};
}

LinearOutput later_rows(LinearOutput output, std::size_t first) {
  output.data = static_cast<std::byte*>(output.data) +
                first * output.stride * (output.is_narrow() ? sizeof(Bf16) : sizeof(float));
  return output;
}

LinearOp::Plan own_plan(const ProductKernel& kernel) {
  return {{std::string(kernel.stem)}, LinearOp::Path::own, kernel};
}

void finish(Queue& queue, Rows<const float> sums, int splits, const Weight& weight,
            const LinearOutput& output) {
  const int features = weight.shape.rows / (weight.shape.gated ? 2 : 1);
  queue.launch(
      "finish_linear", {sums.count * row_slices(features), plain_block_threads},
      FinishArguments{sums, splits, weight.bias, features, with_alignment(output, features)});
}

}  // namespace

LinearOp::LinearOp(const Queue& queue, const StepLimits& limits, Products products, Arena& arena)
    : products_(std::move(products)), compute_units_(queue.facts().compute_units) {
  const LinearBlock widest = stream_kernel(most_stream_rows, WeightFormat::fp8).block;
  std::size_t sums = std::size_t{most_stream_blocks_per_unit} * compute_units_ *
                     widest.weight_rows * std::min(limits.rows, widest.rows);
  if (queue.has(Library::products)) {
    // A GLU's output is the next layer's input, so it is no wider than that.
    const std::size_t depth = round_up(limits.linear_columns, coded_depth);
    const std::size_t rows = round_up(limits.rows, fp8_row_multiple);
    sums = std::max(sums, std::min<std::size_t>(rows, most_gated_rows) * 2 * depth);
    if (limits.rows > most_stream_rows) {
      unpacked_ = take<Bf16>(arena, limits.coded_weights);
    }
    if (queue.has(Library::fp8_products) && limits.narrows_fp8) {
      // That limit has its rows padded only to half a group.
      fp8_ = LibraryFp8(rows * depth, 2 * limits.coded_weights, arena);
    }
  }
  sums_ = take<float>(arena, sums);
}

/// The first has a block for every compute unit. The others fill whole rounds of blocks.
void LinearOp::add_stream_plans(const ProductKernel& kernel, const LinearProblem& problem,
                                std::vector<Plan>& plans) const {
  const WeightShape& shape = problem.weight;
  const int groups = divide_up(shape.columns, group_depth);
  const int blocks =
      kernel.column_blocks(shape) * divide_up(row_class(problem.rows), kernel.block.rows);
  const auto add = [&](int split_groups) {
    const int splits = divide_up(groups, split_groups);
    Plan plan = own_plan(kernel);
    if (splits > 1 && shape.rows % piece_values == 0) {
      plan.name += fmt::format("/{}", splits);
      plan.split_groups = split_groups;
    }
    if (std::ranges::count(plans, plan.name, &Plan::name) == 0) {
      plans.push_back(plan);
    }
  };
  // Pairs of groups are whole cache lines of 8-bit weights.
  const int filling = std::max(groups / divide_up(compute_units_, blocks), 1);
  add(filling == 1 || filling == groups ? filling : filling / 2 * 2);
  for (int rounds = 1; rounds <= most_stream_blocks_per_unit; ++rounds) {
    add(round_up(divide_up(groups, std::max(rounds * compute_units_ / blocks, 1)), 2));
  }
}

std::vector<LinearOp::Plan> LinearOp::plans(const Queue& queue,
                                            const LinearProblem& problem) const {
  const WeightShape& shape = problem.weight;
  const int rows = row_class(problem.rows);
  const bool has_library = queue.has(Library::products) && shape.rows % piece_values == 0;
  const bool can_unpack =
      is_coded(shape.format) && rows > most_stream_rows &&
      std::size_t(shape.rows) * round_up(shape.columns, group_depth) <= unpacked_.size();
  std::vector<Plan> plans;
  const auto add_libraries = [&] {
    if (queue.has(Library::fp8_products) && suits_fp8_library(shape) && rows > gemv_block.rows) {
      plans.push_back({{"library-fp8", true}, Path::fp8_library});
    }
    if (has_library && (shape.format == WeightFormat::bf16 || can_unpack)) {
      plans.push_back({{"library", true}, Path::library});
    }
  };
  if (rows <= gemv_block.rows) {
    plans.push_back(own_plan(gemv_kernel));
    add_stream_plans(stream_kernel(rows, shape.format), problem, plans);
    // A gemv's warps share out the depth in pairs of groups, so a shallow weight leaves some idle.
    if (shape.columns < 2 * group_depth * tile_block_warps && plans[1].split_groups == 0 &&
        plans[1].kernel.column_blocks(shape) >= compute_units_) {
      std::swap(plans[0], plans[1]);
    }
    add_libraries();
  } else if (rows <= most_stream_rows) {
    add_libraries();
    const auto libraries = std::ssize(plans);
    add_stream_plans(stream_kernel(rows, shape.format), problem, plans);
    add_stream_plans(stream_kernel(rows / 2, shape.format), problem, plans);
    plans.push_back(own_plan(wide_gemv_kernel));
    if (shape.format != WeightFormat::bf16) {
      std::ranges::rotate(plans, plans.begin() + libraries);
    }
  } else {
    add_libraries();
    plans.insert(products_.narrows(shape) ? plans.begin() : plans.end(), own_plan(gemm_kernel));
    add_stream_plans(stream_kernel(rows, shape.format), problem, plans);
  }
  return plans;
}

int LinearOp::run_library(Queue& queue, Path path, Rows<const Bf16> input, const Weight& weight,
                          const LinearOutput& output) const {
  const WeightShape& shape = weight.shape;
  const int multiple = path == Path::fp8_library ? fp8_row_multiple : 1;
  const int output_bytes = output.is_narrow() ? sizeof(Bf16) : sizeof(float);
  const bool is_direct = !shape.gated && input.count >= multiple &&
                         !(output.is_narrow() && weight.bias != nullptr) &&
                         reinterpret_cast<std::uintptr_t>(output.data) % sizeof(Piece) == 0 &&
                         output.stride * output_bytes % sizeof(Piece) == 0;
  const int room = is_direct ? input.count : static_cast<int>(sums_.size() / shape.rows);
  input.count = std::min(input.count, room / multiple * multiple);
  if (input.count == 0) {
    return 0;
  }

  DenseProduct product{.input = input.data,
                       .weights = is_coded(shape.format) && path == Path::library
                                      ? static_cast<void*>(unpacked_.data())
                                      : weight.data,
                       .output = is_direct ? output.data : sums_.data(),
                       .rows = round_up(input.count, multiple),
                       .features = shape.rows,
                       .depth = input.width,
                       .output_stride = is_direct ? output.stride : shape.rows,
                       .accumulate = is_direct && output.epilogue == Epilogue::add,
                       .narrow_output = is_direct && output.is_narrow()};
  if (path == Path::fp8_library) {
    const Fp8Operand operand = fp8_.operand(input.count, shape);
    fp8_.prepare(queue, {.input = input, .rows = operand.rows, .operand = operand}, {weight, 1});
    product.input = operand.codes;
    product.depth = operand.groups * coded_depth;
    product.input_scales = operand.scales;
    product.weight_scales = fp8_.weight_scales();
  }
  if (!queue.run_library(product)) {
    return 0;
  }
  const Rows<const float> sums{static_cast<float*>(product.output), input.count,
                               product.output_stride};
  if (!is_direct) {
    finish(queue, sums, 1, weight, output);
  } else if (weight.bias != nullptr) {
    finish(queue, sums, 1, weight, {Epilogue::store, output.data, output.stride});
  }
  return input.count;
}

void LinearOp::run_own(Queue& queue, const Plan& plan, Rows<const Bf16> input, const Weight& weight,
                       const LinearOutput& output) const {
  const int row_blocks = divide_up(input.count, plan.kernel.block.rows);
  const std::size_t outputs = static_cast<std::size_t>(input.count) * weight.shape.rows;
  const int splits =
      plan.split_groups == 0 ? 1 : divide_up(input.width / group_depth, plan.split_groups);
  // A step of far more rows than its class was planned for has blocks enough without a split.
  if (splits == 1 || splits * outputs > sums_.size()) {
    products_.launch(queue, plan.kernel, {input, weight, {}, row_blocks, output});
    return;
  }
  products_.launch(queue, plan.kernel,
                   {input,
                    {weight.shape, weight.data},
                    {},
                    row_blocks,
                    {Epilogue::store, sums_.data(), weight.shape.rows},
                    {plan.split_groups, outputs}});
  finish(queue, {sums_.data(), input.count, weight.shape.rows}, splits, weight, output);
}

void LinearOp::run_plan(Queue& queue, const Plan& plan, Rows<const Bf16> input,
                        const Weight& weight, const LinearOutput& output) const {
  const WeightShape& shape = weight.shape;
  const Rows<const Bf16> padded = products_.pad(queue, input);
  if (plan.path == Path::own) {
    run_own(queue, plan, padded, weight, output);
    return;
  }
  if (plan.path == Path::library && is_coded(shape.format)) {
    queue.launch(kernel_for("unpack", shape.format), {shape.rows, plain_block_threads},
                 UnpackArguments{view_of(weight), reinterpret_cast<Piece*>(unpacked_.data())});
  }
  for (int first = 0; first < input.count;) {
    const Rows<const Bf16> rest = padded.slice(first, input.count - first);
    const int rows = run_library(queue, plan.path, rest, weight, later_rows(output, first));
    if (rows == 0) {
      const LinearProblem problem{shape, rest.count};
      run_own(queue, queue.chooser().instead_of_library(problem, plans(queue, problem)), rest,
              weight, later_rows(output, first));
      return;
    }
    first += rows;
  }
}

void LinearOp::run(Queue& queue, Rows<const Bf16> input, const Weight& weight,
                   const LinearOutput& output) const {
  const LinearProblem problem{weight.shape, input.count};
  run_plan(queue, queue.chooser().pick(problem, plans(queue, problem)), input, weight, output);
}

void LinearOp::run_default(Queue& queue, bool may_use_library, Rows<const Bf16> input,
                           const Weight& weight, const LinearOutput& output) const {
  const std::vector<Plan> all = plans(queue, {weight.shape, input.count});
  run_plan(queue,
           may_use_library ? all.front() : *std::ranges::find(all, false, &Plan::uses_library),
           input, weight, output);
}

void LinearOp::run_heads(Queue& queue, Heads<const Bf16> input, const WeightStack& weights,
                         Heads<Bf16> output) const {
  // The eight warps of a gemv share out the depth, and a head has little of that.
  const bool is_shallow = input.head_stride < tile_block_warps * group_depth;
  ProductKernel kernel = input.rows <= gemv_block.rows ? gemv_kernel : wide_gemv_kernel;
  if (input.rows > most_stream_rows) {
    kernel = gemm_kernel;
  } else if (is_shallow) {
    kernel = stream_kernel(gemv_block.rows, weights.first.shape.format);
  }
  products_.launch(queue, kernel,
                   {{input.data, input.rows * input.count, input.head_stride},
                    weights.first,
                    {.stride = weights.stride, .heads = input.count},
                    divide_up(input.rows, kernel.block.rows) * input.count,
                    {Epilogue::narrow, output.data, output.head_stride}});
}

}  // namespace infersweep::kernels::gpu
