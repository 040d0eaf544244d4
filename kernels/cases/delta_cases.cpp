// Cases for the gated delta rule. The state is checked through the step that follows.

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/steps.hpp"

namespace infersweep::kernels::cases {
namespace {

struct Scenario {
  const char* name;
  DeltaLayout layout;
  std::vector<Lengths> sequences;
  float input_size = 1;
};

std::vector<float> run_delta_rule(Device& device, const Scenario& scenario) {
  const DeltaLayout& layout = scenario.layout;
  Staging staging(device, layout.channels());
  Steps steps(staging, device.info().page_tokens, scenario.sequences);
  device.reserve_workspace(
      {.rows = steps.most_rows(), .sequences = steps.sequence_count(), .delta = layout});

  std::vector<float> log_rates = staging.random_floats(layout.value_heads);
  for (float& log_rate : log_rates) {
    log_rate -= 3;  // A state then lasts for tens of tokens.
  }
  const DeltaWeights weights{
      .conv = staging.put(staging.random_floats(layout.conv_width * layout.channels(), 0.5F)),
      .log_rates = staging.put(log_rates),
      .decay_bias = staging.put(staging.random_floats(layout.value_heads, 3)),
      .norm = staging.put(staging.random_floats(layout.value_size)),
      .epsilon = 1e-4F};

  // Slots are reused, and this reads as NaN.
  const std::size_t stride = device.delta_state_bytes(layout) + 256;
  const DeltaState state{
      layout, staging.put(std::vector(steps.sequence_count() * stride, std::byte{0xFF})), stride};

  std::vector<float> outputs;
  for (const Batch& batch : {steps.cached(), steps.fresh()}) {
    if (batch.rows == 0) {
      continue;
    }
    const int width = layout.input_width() + 1;
    const Rows<float> inputs{
        staging.put(staging.random_floats(batch.rows * width, scenario.input_size)), batch.rows,
        width};
    const auto output = staging.random_rows<Bf16>(batch.rows, layout.value_width());
    device.delta_rule(batch, inputs, weights, state, output);
    const std::vector<float> values = staging.get(output);
    outputs.insert(outputs.end(), values.begin(), values.end());
  }
  return outputs;
}

}  // namespace

void add_delta_cases(std::vector<OpCase>& cases) {
  const std::vector<Scenario> scenarios = {
      {"first token", {1, 1, 2, 1, 1}, {{0, 1}}},
      {"full heads", {1, 2, 128, 128, 4}, {{5, 1}}},
      {"long chunks", {1, 1, 16, 24, 4}, {{35, 66}}},
      {"ragged", {2, 4, 22, 35, 4}, {{0, 3}, {1, 1}, {2, 2}, {6, 1}}},
      {"tiny inputs", {1, 3, 8, 8, 8}, {{9, 3}}, 1e-3F},
  };
  for (const Scenario& scenario : scenarios) {
    cases.push_back({fmt::format("delta_rule {}", scenario.name), bf16_tolerance,
                     [=](Device& device) { return run_delta_rule(device, scenario); }});
  }
}

}  // namespace infersweep::kernels::cases
