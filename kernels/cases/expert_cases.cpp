// Cases for routing and for routed experts.

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/staging.hpp"
#include "kernels/coded_rows.hpp"

namespace infersweep::kernels::cases {
namespace {

/// Each route's expert, then its weight, both as sizes near one.
std::vector<float> run_route(Device& device, Router router, bool has_ties, bool by_token) {
  constexpr int rows = 7;
  Staging staging(device, router.experts);
  const int width = router.experts + 1;
  std::vector<float> logits = staging.random_floats(rows * width);
  for (float& logit : logits) {
    logit = has_ties ? static_cast<float>(logit > 0) : logit;
  }
  if (router.scoring != Scoring::softmax && !has_ties) {
    std::vector<float> bias = staging.random_floats(router.experts, 0.2F);
    for (float& value : bias) {
      value -= 2;  // A dropped group must lose even to negative scores.
    }
    router.choice_bias = staging.put(bias);
  }
  if (by_token) {
    std::vector<float> table(9 * router.chosen);
    std::ranges::generate(table,
                          [&] { return static_cast<float>(staging.random_below(router.experts)); });
    router.token_experts = staging.put(table);
    router.tokens = staging.put(std::vector<std::int32_t>{8, 0, 3, 3, 1, 7, 5});
  }
  const Rows<Route> routes = staging.filled_rows(rows, router.chosen, Route{});
  device.route(Rows<float>{staging.put(logits), rows, width}, router, routes);
  std::vector<float> values;
  for (const auto [expert, weight] : staging.get(routes.data, rows * router.chosen)) {
    values.insert(values.end(), {static_cast<float>(expert) / static_cast<float>(router.experts),
                                 weight * static_cast<float>(router.chosen)});
  }
  return values;
}

struct ExpertCase {
  int rows;
  ExpertLayout layout;
  bool is_clamped = false;  ///< With biases, as in gpt-oss.
  bool narrows = false;
  bool is_partial = false;  ///< Some experts are missing, and the others lie out of order.
  int shared_width = 0;     ///< If set, there is a shared expert. It is gated if the rows are odd.
  bool gives_share = false;
};

/// Low experts are chosen most often, and the last never.
Rows<Route> random_routes(Staging& staging, int rows, const ExpertLayout& layout) {
  std::vector<Route> routes;
  for (int row = 0; row < rows; ++row) {
    std::vector<int> left(layout.count - 1);
    std::iota(left.begin(), left.end(), 0);
    for (const float weight : staging.random_floats(layout.chosen)) {
      const auto chosen =
          left.begin() +
          staging.random_below(1 + staging.random_below(static_cast<int>(left.size())));
      routes.push_back({*chosen, weight});
      left.erase(chosen);
    }
  }
  return {staging.put(routes), rows, layout.chosen};
}

std::vector<float> run_experts(Device& device, WeightFormat format, const ExpertCase& scenario) {
  const ExpertLayout& layout = scenario.layout;
  device.reserve_workspace({.rows = scenario.rows,
                            .sequences = 1,
                            .linear_columns = std::max(layout.hidden_size, scenario.shared_width),
                            .experts = layout,
                            .narrows_fp8 = scenario.narrows});
  Staging staging(device, scenario.rows);
  // The library for FP8 experts takes no bias, and without it Hopper narrows nothing.
  const bool has_bias = scenario.is_clamped && !(scenario.narrows && format == WeightFormat::fp8);
  const auto stack = [&](int rows, int columns, bool gated) {
    return staging.random_stack({format, rows, columns, gated, scenario.narrows}, layout.count,
                                has_bias);
  };
  Experts experts{stack(2 * layout.width, layout.hidden_size, true),
                  stack(layout.hidden_size, layout.width, false),
                  scenario.is_clamped ? Glu{1.5F, 1.702F, 1} : Glu{}};
  if (scenario.is_partial) {
    experts.gate_up.count = experts.down.count = 3;
    experts.map = {1, 3, staging.put(std::vector<std::int32_t>{4, -1, 0})};
  }
  const auto input = staging.random_rows<Bf16>(scenario.rows, layout.hidden_size);
  const Rows<Route> routes = random_routes(staging, scenario.rows, layout);
  const auto output = staging.random_rows<float>(scenario.rows, layout.hidden_size);
  const int width = scenario.shared_width;
  if (width == 0) {
    device.experts_add(input, routes, experts, output);
    return staging.get(output);
  }
  const SharedExpert shared{
      staging.random_weight({format, 2 * width, layout.hidden_size, true}, /*with_bias=*/false),
      staging.random_weight({format, layout.hidden_size, width}, /*with_bias=*/false),
      scenario.rows % 2 == 1 ? staging.random_rows<float>(scenario.rows, 3) : Rows<float>{},
      staging.random_rows<Bf16>(scenario.rows, width).data, experts.glu};
  const auto share = staging.random_rows<Bf16>(scenario.rows, layout.hidden_size);
  device.mix_experts(input, routes, experts, &shared,
                     {output, scenario.gives_share ? share.data : nullptr});
  return scenario.gives_share ? staging.get(share) : staging.get(output);
}

std::vector<float> run_gated(Device& device, int rows, int features) {
  constexpr int depth = 40;
  device.reserve_workspace(
      {.rows = rows, .sequences = 1, .linear_columns = depth, .experts = {1, 1, features, depth}});
  Staging staging(device, rows);
  const Weight weight =
      staging.random_weight({WeightFormat::bf16, features, depth}, /*with_bias=*/false);
  const auto input = staging.random_rows<Bf16>(rows, depth);
  const auto gates = staging.random_rows<float>(rows, 3);
  const auto output = staging.random_rows<float>(rows, features);
  device.linear_add_gated(input, weight, gates.from(2), output);
  return staging.get(output);
}

void add_route_cases(std::vector<OpCase>& cases) {
  const auto add = [&](const char* name, const Router& router, bool has_ties = false,
                       bool by_token = false) {
    cases.push_back({fmt::format("route {}", name), fp32_tolerance, [=](Device& device) {
                       return run_route(device, router, has_ties, by_token);
                     }});
  };
  add("one of one", {1, 1});
  add("softmax", {128, 8});
  add("softmax as it is", {.experts = 70, .chosen = 3, .normalises = false});
  add("the most", {max_experts, max_chosen_experts});
  add("sigmoid", {256, 8, Scoring::sigmoid, 1, 1, true, 2.5F});
  add("root of softplus", {384, 6, Scoring::root_softplus, 1, 1, true, 2.5F});
  add("by token", {40, 6, Scoring::root_softplus}, /*has_ties=*/false, /*by_token=*/true);
  add("groups", {256, 8, Scoring::sigmoid, 8, 4, true, 2.5F});
  add("small groups", {64, 6, Scoring::sigmoid, max_expert_groups, 3, false, 2});
  add("ties", {90, 5}, /*has_ties=*/true);
  add("tied groups", {24, 5, Scoring::sigmoid, 8, 3}, /*has_ties=*/true);
}

}  // namespace

void add_expert_cases(std::vector<OpCase>& cases) {
  add_route_cases(cases);
  for (const int features : {7, 1100}) {
    cases.push_back({fmt::format("linear_add_gated width {}", features), bf16_tolerance,
                     [=](Device& device) { return run_gated(device, 5, features); }});
  }
  const auto add = [&](WeightFormat format, const ExpertCase& scenario, double tolerance) {
    cases.push_back(
        {fmt::format("{} {} {} rows to {} of {}{}{}",
                     scenario.shared_width > 0 ? "mix_experts" : "experts_add", name_of(format),
                     scenario.rows, scenario.layout.chosen, scenario.layout.count,
                     scenario.narrows ? " narrowed" : "", scenario.is_partial ? " in part" : ""),
         tolerance, [=](Device& device) { return run_experts(device, format, scenario); }});
  };
  // Both the activation and each expert's output may be rounded to bf16.
  constexpr double tolerance = 3 * bf16_tolerance;
  // A rounding that falls the other way there can move a narrow value by a whole step.
  constexpr double narrowed_tolerance = 0.15;
  for (const WeightFormat format : weight_formats) {
    add(format, {1, {9, 3, 70, 24}, /*is_clamped=*/true}, tolerance);
    add(format, {format == WeightFormat::bf16 ? 140 : 18, {3, 1, 32, 40}}, tolerance);
    if (is_coded(format)) {
      add(format, {70, {3, 2, 16, 136}, /*is_clamped=*/true, /*narrows=*/true}, narrowed_tolerance);
    }
  }
  add(WeightFormat::bf16, {2, {40, 2, 64, 16}}, tolerance);
  add(WeightFormat::bf16, {45, {4, 2, 64, 24}, /*is_clamped=*/true}, tolerance);
  for (const int rows : {1, 20}) {
    add(WeightFormat::nvfp4,
        {.rows = rows, .layout = {6, 4, 32, 16}, .is_clamped = true, .is_partial = true},
        tolerance);
  }
  add(WeightFormat::fp8, {.rows = 1, .layout = {5, 2, 70, 24}, .shared_width = 24}, tolerance);
  add(WeightFormat::int8,
      {.rows = 19, .layout = {9, 2, 64, 16}, .shared_width = 16, .gives_share = true}, tolerance);
  add(WeightFormat::bf16,
      {.rows = 6, .layout = {4, 1, 30, 16}, .shared_width = 40, .gives_share = true}, tolerance);
  add(WeightFormat::fp8, {.rows = 90, .layout = {4, 2, 136, 24}, .narrows = true},
      narrowed_tolerance);
  add(WeightFormat::fp8, {400, {3, 2, 24, 8}, /*is_clamped=*/true}, tolerance);
}

}  // namespace infersweep::kernels::cases
