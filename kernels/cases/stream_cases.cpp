// Cases for hyper-connections and attention residuals.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/staging.hpp"

namespace infersweep::kernels::cases {
namespace {

/// Returns what was read, and then the streams after any writing.
std::vector<float> run_streams(Device& device, const StreamLayout& layout, int width, bool writes) {
  constexpr int rows = 3;
  Staging staging(device, width);
  const auto streams = staging.random_rows<float>(rows, layout.count * width);
  const int logits = writes ? layout.logits() : layout.count;
  const StreamMix mix{.layout = layout,
                      .logits = staging.random_rows<float>(rows, logits + 1),
                      .scales = staging.put(staging.random_floats(writes ? 3 : 1)),
                      .bias = staging.put(staging.random_floats(logits)),
                      .weights = writes ? staging.random_rows<float>(rows, logits) : Rows<float>{}};
  const auto output = staging.random_rows<float>(rows, width);
  device.read_streams(streams, mix, output);
  if (writes) {
    device.write_streams(staging.random_rows<float>(rows, width), mix.weights, layout, streams);
  }
  std::vector<float> values = staging.get(output);
  const std::vector<float> after = staging.get(streams);
  values.insert(values.end(), after.begin(), after.end());
  return values;
}

/// Returns the output, and then the residual. With `adds`, the two are the same rows.
std::vector<float> run_residuals(Device& device, int count, int width, bool adds) {
  constexpr int rows = 3;
  Staging staging(device, width);
  const auto residual = staging.random_rows<float>(rows, width);
  const std::size_t stride = static_cast<std::size_t>(rows + 1) * width;
  // Blocks this small make epsilon matter, and such a query gives scores of about one.
  const ResidualBlocks blocks{
      .first = staging.put(staging.random_floats(count * stride + 1, 0.3F)),
      .stride = stride,
      .count = count,
      .query = staging.put(staging.random_floats(width, 1 / std::sqrt(static_cast<float>(width)))),
      .scale = staging.put(staging.random_floats(width)),
      .epsilon = 0.05F};
  const auto output = adds ? residual : staging.random_rows<float>(rows, width);
  device.attend_residuals(residual, adds ? staging.random_rows<Bf16>(rows, width).data : nullptr,
                          blocks, output);
  std::vector<float> values = staging.get(output);
  std::ranges::copy(staging.get(residual), std::back_inserter(values));
  return values;
}

}  // namespace

void add_stream_cases(std::vector<OpCase>& cases) {
  const auto add = [&](const char* op, const StreamLayout& layout, int width, bool writes) {
    cases.push_back({fmt::format("{} {} of {}", op, layout.count, width), fp32_tolerance,
                     [=](Device& device) { return run_streams(device, layout, width, writes); }});
  };
  add("read_streams", {max_streams, 20, 1e-6F}, 70, false);
  add("write_streams", {max_streams, 20, 1e-6F}, 1100, true);
  add("write_streams", {3, 2, 0.1F}, 21, true);
  add("write_streams", {1, 1, 0}, 1, true);
  for (const auto& [count, width] : {std::pair(0, 5), std::pair(1, 70), std::pair(8, 1100),
                                     std::pair(max_residual_blocks, 33)}) {
    cases.push_back({fmt::format("attend_residuals {} of {}", count, width), fp32_tolerance,
                     [count = count, width = width](Device& device) {
                       return run_residuals(device, count, width, /*adds=*/count % 2 == 1);
                     }});
  }
}

}  // namespace infersweep::kernels::cases
