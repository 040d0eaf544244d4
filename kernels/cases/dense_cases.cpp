// Cases for the embedding, the norm and the linear ops.

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/staging.hpp"

namespace infersweep::kernels::cases {
namespace {

struct LinearSize {
  int rows;
  int columns;
  int features;
};

enum class LinearOp { store, add, swiglu };

const char* name_of(WeightFormat format) {
  return format == WeightFormat::int8 ? "int8" : "bf16";
}

std::vector<float> run_linear(Device& device, LinearOp op, WeightFormat format, LinearSize size) {
  device.reserve_workspace(
      {.rows = size.rows, .sequences = 1, .linear_columns = size.columns, .heads = {1, 1, 2}});
  Staging staging(device, size.rows * 1000 + size.columns);
  const bool gated = op == LinearOp::swiglu;
  const WeightShape shape{format, size.features * (gated ? 2 : 1), size.columns, gated};
  const Weight weight = staging.random_weight(shape, /*with_bias=*/size.rows % 2 == 0);

  // Real activations have outliers and runs of zeros, both of which stress quantisation.
  std::vector<Bf16> values =
      staging.random_bf16(static_cast<std::size_t>(size.rows) * size.columns);
  if (size.columns > 2 * int8_input_group) {
    std::fill_n(values.begin(), int8_input_group, Bf16{0});
    values.back() = to_bf16(-12);
  }
  const Rows<Bf16> input{staging.put(values), size.rows, size.columns};

  if (gated) {
    const auto output = staging.random_rows<Bf16>(size.rows, size.features);
    device.linear_swiglu(input, weight, output);
    return staging.get(output);
  }
  const auto output = staging.random_rows<float>(size.rows, size.features);
  if (op == LinearOp::add) {
    device.linear_add(input, weight, output);
  } else {
    device.linear(input, weight, output);
  }
  return staging.get(output);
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
    const auto add = [&](const char* name, LinearOp op, double tolerance) {
      cases.push_back({fmt::format("{} {} {}x{} to {}", name, name_of(format), size.rows,
                                   size.columns, size.features),
                       tolerance,
                       [=](Device& device) { return run_linear(device, op, format, size); }});
    };
    add("linear", LinearOp::store, fp32_tolerance);
    add("linear_add", LinearOp::add, fp32_tolerance);
    add("linear_swiglu", LinearOp::swiglu, bf16_tolerance);
  }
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
  const Rows<float> input{staging.put(staging.random_floats(rows * width, 0.003F)), rows, width};
  const std::vector<std::int32_t> picked = {36, 0, 7, 7};
  const auto output = staging.random_rows<Bf16>(picks ? 4 : rows, width);
  device.rms_norm(input, picks ? staging.put(picked) : nullptr,
                  staging.put(staging.random_floats(width)), 1e-5F, output);
  return staging.get(output);
}

}  // namespace

void add_dense_cases(std::vector<OpCase>& cases) {
  for (const WeightFormat format : {WeightFormat::bf16, WeightFormat::int8}) {
    add_linear_cases(cases, format);
    for (const int width : {7, 64, 131}) {
      cases.push_back({fmt::format("embed {} width {}", name_of(format), width), fp32_tolerance,
                       [=](Device& device) { return run_embed(device, format, width); }});
    }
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
