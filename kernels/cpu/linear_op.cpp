#include "cpu/linear_op.hpp"

#include <utility>

#include "cpu/packing.hpp"
#include "cpu/routing.hpp"

namespace infersweep::kernels::cpu {
namespace {

std::size_t operand_stride(const KernelSet& kernels, WeightFormat format, int depth) {
  constexpr std::size_t line = 64;
  const std::size_t values = depth;
  const std::size_t bytes =
      format == WeightFormat::int8
          ? values * kernels.int8_operand_bytes + values / int8_input_group * sizeof(Int8Group)
          : values * kernels.bf16_operand_bytes;
  // An odd number of lines keeps the rows of a tile from competing for the same cache sets.
  return (divide_up(bytes, line) | 1U) * line;
}

}  // namespace

LinearOp::LinearOp(const StepLimits& limits, const Crew& crew, Arena& arena) {
  const auto operand_bytes = [&](std::size_t rows, int columns) {
    const int depth = round_up(columns, scale_group(WeightFormat::fp8));
    return rows * operand_stride(crew.kernels, WeightFormat::bf16, depth);
  };
  const int head_rows = limits.latent.heads > 0 ? std::min(limits.rows, linear_task_rows) : 0;
  for (int thread = 0; thread < crew.pool.threads(); ++thread) {
    scratch_.push_back({.sums = arena.take<float>(linear_task_rows * panel_columns),
                        .panel = arena.take<std::byte>(pass_bytes),
                        .scales = arena.take<float>(groups_per_pass * panel_columns)});
    head_operands_.push_back(
        arena.take<std::byte>(operand_bytes(head_rows, limits.latent.head_columns)));
  }

  const ExpertLayout& experts = limits.experts;
  const std::size_t routes = static_cast<std::size_t>(limits.rows) * experts.chosen;
  operands_ = arena.take<std::byte>(
      std::max(operand_bytes(limits.rows, limits.linear_columns),
               operand_bytes(routes, std::max(experts.hidden_size, experts.width))));
  blocks_.reserve(experts.count + (routes + limits.rows) / linear_task_rows + 1);
  places_ = arena.take<std::int32_t>(routes);
  next_places_ = arena.take<std::int32_t>(experts.count);
  activated_ = arena.take<Bf16>(routes * experts.width);
  expert_outputs_ = arena.take<float>(routes * experts.hidden_size);
}

LinearWork LinearOp::plan(const Crew& crew, const Weight& weight,
                          const LinearOutput& output) const {
  const PackedWeight packed = packed_layout(weight.shape);
  return {.weight = weight,
          .packed = packed,
          .operands = operands_,
          .operand_stride = operand_stride(crew.kernels, weight.shape.format, packed.depth),
          .output = output};
}

void LinearOp::add_blocks(int weight, int first_row, int rows) {
  for (int blocks = divide_up(rows, linear_task_rows); blocks > 0; --blocks) {
    const int count = rows / blocks;
    blocks_.push_back({weight, first_row, count});
    first_row += count;
    rows -= count;
  }
}

void LinearOp::multiply_blocks(Crew& crew, const LinearWork& work, const WeightStack& weights,
                               const ExpertMap& map) {
  const int panels = work.packed.panels;
  crew.pool.run(static_cast<int>(blocks_.size()) * panels, [&](int task, int thread) {
    const Block& block = blocks_[task / panels];
    LinearWork own = work;
    own.weight = weights.at(block.weight, map.place_of(block.weight));
    crew.kernels.linear(own, block.first_row, block.rows, task % panels, scratch_[thread]);
  });
}

void LinearOp::run(Crew& crew, Rows<const Bf16> input, const Weight& weight,
                   const LinearOutput& output) {
  const LinearWork work = plan(crew, weight, output);
  crew.for_rows(input.count,
                [&](int row) { crew.kernels.prepare_operand(work, input.row(row), row); });
  blocks_.clear();
  add_blocks(0, 0, input.count);
  multiply_blocks(crew, work, {weight, 1});
}

void LinearOp::run_gated(Crew& crew, Rows<const Bf16> input, const Weight& weight,
                         Rows<const float> gates, Rows<float> output) {
  const Rows<float> sums{expert_outputs_, input.count, weight.shape.rows};
  run(crew, input, weight, {Epilogue::store, sums.data, sums.width});
  crew.for_rows(input.count, [&](int row) {
    crew.kernels.add_scaled(sums.row(row), sigmoid(*gates.row(row)), sums.width, output.row(row));
  });
}

void LinearOp::run_heads(Crew& crew, Heads<const Bf16> input, const WeightStack& weights,
                         Heads<Bf16> output) {
  blocks_.clear();
  add_blocks(0, 0, input.rows);
  const auto blocks = static_cast<int>(blocks_.size());
  crew.pool.run(input.count * blocks, [&](int task, int thread) {
    const int head = task / blocks;
    const Block& block = blocks_[task % blocks];
    LinearWork work = plan(crew, weights[head],
                           {Epilogue::narrow, output.at(block.first_row, head), output.row_stride});
    work.operands = head_operands_[thread];
    for (int row = 0; row < block.rows; ++row) {
      crew.kernels.prepare_operand(work, input.at(block.first_row + row, head), row);
    }
    for (int panel = 0; panel < work.packed.panels; ++panel) {
      crew.kernels.linear(work, 0, block.rows, panel, scratch_[thread]);
    }
  });
}

int LinearOp::group_by_expert(Rows<const Route> routes, const Experts& experts) {
  const ExpertMap& map = experts.map;
  const std::span all(routes.row(0), routes.row(routes.count));
  std::fill_n(next_places_, experts.down.count, 0);
  for (const Route& route : all) {
    if (map.holds(route.expert)) {
      ++next_places_[route.expert - map.first];
    }
  }
  blocks_.clear();
  int first_place = 0;
  for (int expert = 0; expert < experts.down.count; ++expert) {
    const int count = std::exchange(next_places_[expert], first_place);
    add_blocks(expert, first_place, count);
    first_place += count;
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    const int expert = all[index].expert;
    places_[index] = map.holds(expert) ? next_places_[expert - map.first]++ : -1;
  }
  return first_place;
}

void LinearOp::run_experts(Crew& crew, Rows<const Bf16> input, Rows<const Route> routes,
                           const Experts& experts, Rows<float> output) {
  const int count = group_by_expert(routes, experts);
  const Rows<Bf16> activated{activated_, count, experts.down.first.shape.columns};
  const Rows<float> outputs{expert_outputs_, count, output.width};

  const LinearWork first = plan(crew, experts.gate_up.first,
                                {Epilogue::glu, activated.data, activated.width, experts.glu});
  crew.for_rows(routes.count * routes.width, [&](int route) {
    if (places_[route] >= 0) {
      crew.kernels.prepare_operand(first, input.row(route / routes.width), places_[route]);
    }
  });
  multiply_blocks(crew, first, experts.gate_up, experts.map);

  const LinearWork second =
      plan(crew, experts.down.first, {Epilogue::store, outputs.data, outputs.width});
  crew.for_rows(
      count, [&](int place) { crew.kernels.prepare_operand(second, activated.row(place), place); });
  multiply_blocks(crew, second, experts.down, experts.map);

  crew.for_rows(routes.count, [&](int row) {
    for (int route = row * routes.width; route < (row + 1) * routes.width; ++route) {
      if (places_[route] >= 0) {
        crew.kernels.add_scaled(outputs.row(places_[route]), routes.data[route].weight,
                                output.width, output.row(row));
      }
    }
  });
}

}  // namespace infersweep::kernels::cpu
