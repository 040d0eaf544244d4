// Cases for hyper-connections.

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
}

}  // namespace infersweep::kernels::cases
