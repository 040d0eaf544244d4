// Cases for the embedding, the norm and the linear ops.

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/staging.hpp"
#include "core/numbers.hpp"
#include "kernels/coded_rows.hpp"

namespace infersweep::kernels::cases {
namespace {

struct LinearSize {
  int rows;
  int columns;
  int features;
};

enum class LinearOp { store, add, swiglu, narrow };

enum class LinearVariant {
  plain,
  strided,     ///< The output is part of wider rows.
  any_scales,  ///< A coded weight's scales need not be powers of two.
  narrowed,    ///< With enough rows that a device which can narrow its inputs does.
};

std::vector<float> run_linear(Device& device, LinearOp op, WeightFormat format, LinearSize size,
                              LinearVariant variant) {
  const bool gated = op == LinearOp::swiglu;
  const WeightShape shape{format, size.features * (gated ? 2 : 1), size.columns, gated,
                          variant == LinearVariant::narrowed};
  device.reserve_workspace(
      {.rows = size.rows,
       .sequences = 1,
       .linear_columns = size.columns,
       .coded_weights = static_cast<std::size_t>(shape.rows) * round_up(size.columns, 64),
       .narrows_fp8 = shape.may_narrow_inputs});
  Staging staging(device, size.rows * 1000 + size.columns);
  if (variant == LinearVariant::any_scales) {
    staging.allow_any_scales();
  }
  const Weight weight = staging.random_weight(shape, /*with_bias=*/size.rows % 2 == 0);

  // Real activations have outliers and runs of zeros, both of which stress quantisation.
  std::vector<Bf16> values =
      staging.random_bf16(static_cast<std::size_t>(size.rows) * size.columns);
  if (size.columns > 2 * int8_input_group) {
    std::fill_n(values.begin(), int8_input_group, Bf16{0});
    values.back() = to_bf16(-12);
  }
  const Rows<Bf16> input{staging.put(values), size.rows, size.columns};

  if (gated || op == LinearOp::narrow) {
    const auto output = staging.random_rows<Bf16>(size.rows, size.features);
    const std::array units = {gelu_tanh, Glu{}, Glu{.gate_cap = 1.5F, .up_cap = 2.5F}};
    gated ? device.linear_swiglu(input, weight, units.at(input.count % units.size()), output)
          : device.linear_narrow(input, weight, output);
    return staging.get(output);
  }
  const int skipped = variant == LinearVariant::strided ? size.rows % 5 : 0;
  const auto output = staging.random_rows<float>(size.rows, size.features + 2 * skipped);
  if (op == LinearOp::add) {
    device.linear_add(input, weight, output.from(skipped));
  } else {
    device.linear(input, weight, output.from(skipped));
  }
  return staging.get(output);
}

void add_linear_case(std::vector<OpCase>& cases, LinearOp op, WeightFormat format, LinearSize size,
                     LinearVariant variant = LinearVariant::plain) {
  constexpr std::array ops = {"linear", "linear_add", "linear_swiglu", "linear_narrow"};
  constexpr std::array variants = {"", " strided", " with any scales", " narrowed"};
  double tolerance = op >= LinearOp::swiglu ? bf16_tolerance : fp32_tolerance;
  if (variant == LinearVariant::any_scales) {
    tolerance = 2 * bf16_tolerance;  // A device may round a scale to bf16, and then each weight.
  } else if (variant == LinearVariant::narrowed) {
    tolerance = bf16_tolerance;  // FP8 instructions may keep fewer bits of a sum than fp32 has.
  }
  cases.push_back(
      {fmt::format("{} {} {}x{} to {}{}", ops.at(static_cast<int>(op)), name_of(format), size.rows,
                   size.columns, size.features, variants.at(static_cast<int>(variant))),
       tolerance, [=](Device& device) { return run_linear(device, op, format, size, variant); }});
}

/// What becomes of a sum does not depend on the format, so each size takes one op.
void add_coded_cases(std::vector<OpCase>& cases, WeightFormat format) {
  const std::vector<LinearSize> sizes = {{1, 1, 1},    {1, 576, 100}, {2, 4200, 20},
                                         {3, 130, 70}, {4, 64, 9},    {5, 2113, 17},
                                         {16, 63, 65}, {33, 300, 31}, {130, 192, 72}};
  int turn = static_cast<int>(format);
  for (const LinearSize size : sizes) {
    add_linear_case(cases, static_cast<LinearOp>(turn++ % 3), format, size);
  }
  // These have so few features that the depth is split.
  add_linear_case(cases, LinearOp::swiglu, format, {20, 450, 12});
  add_linear_case(cases, LinearOp::narrow, format, {70, 200, 24});
  add_linear_case(cases, LinearOp::store, format, {2, 700, 40}, LinearVariant::any_scales);
  add_linear_case(cases, LinearOp::add, format, {129, 260, 24}, LinearVariant::any_scales);
  add_linear_case(cases, LinearOp::add, format, {130, 300, 136}, LinearVariant::narrowed);
  add_linear_case(cases, LinearOp::swiglu, format, {129, 100, 40}, LinearVariant::narrowed);
}

void add_linear_cases(std::vector<OpCase>& cases, WeightFormat format) {
  // Odd edges, sums longer than one pass over a panel, and more rows than one task or chunk takes.
  std::vector<LinearSize> sizes = {{1, 1, 1},       {1, 576, 960},  {2, 4200, 70},
                                   {16, 63, 65},    {33, 2113, 31}, {64, 128, 128},
                                   {401, 150, 200}, {17, 1024, 48}, {100, 320, 72},
                                   {130, 256, 264}, {2100, 64, 8},  {1100, 64, 72}};
  for (int rows = 2; rows <= 13; ++rows) {  // Every height of tile.
    sizes.push_back({rows, 130 + rows, 90 + rows});
  }
  for (const LinearSize size : sizes) {
    for (const LinearOp op : {LinearOp::store, LinearOp::add, LinearOp::swiglu}) {
      add_linear_case(cases, op, format, size);
    }
  }
  for (const LinearSize size :
       {LinearSize{1, 64, 9}, LinearSize{41, 128, 16}, LinearSize{130, 64, 16}}) {
    add_linear_case(cases, LinearOp::narrow, format, size);
  }
  for (const int rows : {3, 18, 24, 134}) {
    add_linear_case(cases, LinearOp::store, format, {rows, 64, 40}, LinearVariant::strided);
    add_linear_case(cases, LinearOp::add, format, {rows, 64, 40}, LinearVariant::strided);
  }
}

std::vector<float> run_heads(Device& device, LinearSize size) {
  constexpr int heads = 3;
  device.reserve_workspace({.rows = size.rows, .sequences = 1, .latent = {.heads = heads}});
  Staging staging(device, size.rows);
  const WeightStack weights = staging.random_stack(
      {WeightFormat::bf16, size.features, size.columns}, heads, /*with_bias=*/false);
  const int stride = round_up(size.columns, linear_head_multiple);
  std::vector<Bf16> values = staging.random_bf16(size.rows * heads * stride);
  for (std::size_t first = 0; first < values.size(); first += stride) {
    std::fill_n(values.data() + first + size.columns, stride - size.columns, Bf16{0});
  }
  const auto output = staging.random_rows<Bf16>(size.rows, heads * (size.features + 2));
  device.linear_heads(
      Heads<Bf16>{staging.put(values), size.rows, heads, size.columns, stride, heads * stride},
      weights, {output.data, size.rows, heads, size.features, size.features + 2, output.width});
  return staging.get(output);
}

std::vector<float> run_gates(Device& device, int width) {
  Staging staging(device, width);
  const auto values = staging.random_rows<Bf16>(5, width);
  device.apply_gates(staging.random_rows<float>(5, width + 7).from(2), values);
  return staging.get(values);
}

std::vector<float> run_move(Device& device, RowMove::Kind kind) {
  constexpr int width = 1100;
  Staging staging(device, width);
  const auto target = staging.random_rows<float>(3, width + 5);
  const void* floats = staging.random_rows<float>(3, width + 1).data;
  const void* halves = staging.random_rows<Bf16>(3, width + 1).data;
  device.move_rows(
      {kind, target.from(2), width, kind == RowMove::Kind::widen ? halves : floats, width + 1});
  return staging.get(target);
}

std::vector<float> run_embed(Device& device, WeightFormat format, int width) {
  constexpr int vocabulary = 201;
  Staging staging(device, width);
  const Weight table = staging.random_weight({format, vocabulary, width}, /*with_bias=*/false);
  std::vector<std::int32_t> tokens = {0, vocabulary - 1};
  while (tokens.size() < 40) {
    tokens.push_back(staging.random_below(vocabulary));
  }
  const auto output = staging.random_rows<float>(static_cast<int>(tokens.size()), width);
  device.embed(table, staging.put(tokens), output);
  return staging.get(output);
}

std::vector<float> run_norm(Device& device, int width, bool picks) {
  constexpr int rows = 37;
  Staging staging(device, width);
  // Inputs this small make epsilon matter.
  const int stride = picks ? width : width + 3;
  const Rows<float> input{staging.put(staging.random_floats(rows * stride, 0.003F)), rows, stride};
  const std::vector<std::int32_t> picked = {36, 0, 7, 7};
  const auto output = staging.random_rows<Bf16>(picks ? 4 : rows, width);
  device.rms_norm(input, picks ? staging.put(picked) : nullptr,
                  staging.put(staging.random_floats(width)), 1e-5F, output);
  return staging.get(output);
}

/// Returns the norm, and then the residual.
std::vector<float> run_added_norm(Device& device, int width) {
  Staging staging(device, width);
  const auto residual = staging.random_rows<float>(3, width);
  const auto addend = staging.random_rows<Bf16>(3, width);
  const auto output = staging.random_rows<Bf16>(3, width);
  device.add_and_norm(residual, addend.data, staging.put(staging.random_floats(width)), 1e-5F,
                      output);
  std::vector<float> values = staging.get(output);
  std::ranges::copy(staging.get(residual), std::back_inserter(values));
  return values;
}

}  // namespace

void add_dense_cases(std::vector<OpCase>& cases) {
  for (const WeightFormat format : weight_formats) {
    (is_coded(format) ? add_coded_cases : add_linear_cases)(cases, format);
    for (const int width : {7, 64, 131}) {
      cases.push_back({fmt::format("embed {} width {}", name_of(format), width), fp32_tolerance,
                       [=](Device& device) { return run_embed(device, format, width); }});
    }
  }
  for (const LinearSize size :
       {LinearSize{1, 512, 30}, LinearSize{70, 20, 40}, LinearSize{131, 64, 17}}) {
    cases.push_back(
        {fmt::format("linear_heads {}x{} to {}", size.rows, size.columns, size.features),
         bf16_tolerance, [=](Device& device) { return run_heads(device, size); }});
  }
  for (int kind = 0; const char* name : {"zero", "copy", "add", "widen"}) {
    cases.push_back({fmt::format("move_rows {}", name), 0,
                     [kind = static_cast<RowMove::Kind>(kind++)](Device& device) {
                       return run_move(device, kind);
                     }});
  }
  for (const int width : {7, 1100}) {
    cases.push_back({fmt::format("apply_gates width {}", width), bf16_tolerance,
                     [=](Device& device) { return run_gates(device, width); }});
  }
  for (const int width : {15, 8300}) {
    cases.push_back({fmt::format("add_and_norm width {}", width), bf16_tolerance,
                     [=](Device& device) { return run_added_norm(device, width); }});
  }
  for (const int width : {1, 15, 64, 577, 4096, 8300}) {
    for (const bool picks : {false, true}) {
      cases.push_back({fmt::format("rms_norm width {}{}", width, picks ? " picked rows" : ""),
                       bf16_tolerance,
                       [=](Device& device) { return run_norm(device, width, picks); }});
    }
  }
}

}  // namespace infersweep::kernels::cases
