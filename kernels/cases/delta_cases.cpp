// Cases for the gated delta rule. The state is checked through the step that follows.

#include <algorithm>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/steps.hpp"

namespace infersweep::kernels::cases {
namespace {

struct DeltaCase {
  const char* name;
  DeltaLayout layout;
  std::vector<Lengths> sequences;
  float input_size = 1;
};

class DeltaRun {
 public:
  DeltaRun(Device& device, const DeltaLayout& layout, int slots, int ring = 1)
      : staging(device, layout.channels()), device_(device) {
    std::vector<float> log_rates = staging.random_floats(layout.value_heads);
    for (float& log_rate : log_rates) {
      log_rate -= 3;  // A state then lasts for tens of tokens.
    }
    std::vector<float> decay_bias =
        staging.random_floats(layout.value_heads * layout.head_decays(), 3);
    if (layout.is_kda()) {
      // Most features then last for tens of tokens, and a few are at the floor all the time.
      std::ranges::fill(log_rates, 0.1F);
      log_rates.front() = -0.3F;
      for (float& bias : decay_bias) {
        bias += staging.random_below(8) == 0 ? 30 : -6;
      }
    }
    weights_ = {
        .conv = staging.put(staging.random_floats(layout.conv_width * layout.channels(), 0.5F)),
        .log_rates = staging.put(log_rates),
        .decay_bias = staging.put(decay_bias),
        .norm = staging.put(staging.random_floats(layout.value_size)),
        .epsilon = 1e-4F};

    // Slots are reused, and this reads as NaN.
    const std::size_t stride = device.delta_slot(layout).bytes + 256;
    state_ = {layout, staging.put(std::vector(slots * stride, std::byte{0xFF})), stride, ring};
  }

  void step(const Batch& batch, float input_size = 1) {
    const int width = state_.layout.input_width() + 1;
    const Rows<float> inputs{staging.put(staging.random_floats(batch.rows * width, input_size)),
                             batch.rows, width};
    const auto output = staging.random_rows<Bf16>(batch.rows, state_.layout.value_width());
    device_.delta_rule(batch, inputs, weights_, state_, output);
    const std::vector<float> values = staging.get(output);
    outputs.insert(outputs.end(), values.begin(), values.end());
  }

  Staging staging;
  std::vector<float> outputs;

 private:
  Device& device_;
  DeltaWeights weights_;
  DeltaState state_;
};

std::vector<float> run_delta_rule(Device& device, const DeltaCase& scenario) {
  DeltaRun run(device, scenario.layout, static_cast<int>(scenario.sequences.size()));
  Steps steps(run.staging, device.info().page_tokens, scenario.sequences);
  device.reserve_workspace(
      {.rows = steps.most_rows(), .sequences = steps.sequence_count(), .delta = scenario.layout});
  for (const Batch& batch : {steps.cached(), steps.fresh()}) {
    if (batch.rows > 0) {
      run.step(batch, scenario.input_size);
    }
  }
  return run.outputs;
}

/// Keeps the states after three rows, round the end of a ring, and then goes on from each.
std::vector<float> run_rollback(Device& device, const DeltaLayout& layout) {
  constexpr int ring = 3;
  constexpr int slot = ring + 1;
  device.reserve_workspace({.rows = 5, .sequences = 1, .delta = layout});
  DeltaRun run(device, layout, 2 * ring, ring);
  const auto step = [&](const SequenceSpan& span) {
    run.step({span.rows, 1, run.staging.put(std::vector{span}),
              run.staging.put(std::vector<std::int32_t>(span.rows))});
  };
  step({0, 5, 0, 0, slot});
  step({0, ring, 5, 0, slot, /*keeps_each_state=*/true});
  for (int row = 0; row < ring; ++row) {
    step({0, 2, 6 + row, 0, later_slot(slot, row, ring)});
  }
  return run.outputs;
}

/// A device may take a long prompt in chunks, whose products round keys, state and values to bf16.
/// Where what a query reads nearly cancels, the norm after it magnifies that.
void add_prompt_cases(std::vector<OpCase>& cases, const std::vector<DeltaCase>& scenarios) {
  for (const DeltaCase& scenario : scenarios) {
    cases.push_back({fmt::format("delta_rule {}", scenario.name), 2 * attention_tolerance,
                     [=](Device& device) { return run_delta_rule(device, scenario); }});
  }
}

}  // namespace

void add_full_size_delta_cases(std::vector<OpCase>& cases) {
  add_prompt_cases(cases, {{"prompt of 8k", {1, 2, 128, 128, 4}, {{8192, 2}}},
                           {"KDA prompt of 8k", {2, 2, 128, 128, 4, -5}, {{8192, 2}}},
                           {"more prompts than one launch takes",
                            {1, 2, 128, 128, 4},
                            std::vector<Lengths>(10, {130, 129})}});
}

void add_delta_cases(std::vector<OpCase>& cases) {
  const std::vector<DeltaCase> scenarios = {
      {"first token", {1, 1, 2, 1, 1}, {{0, 1}}},
      {"full heads", {1, 2, 128, 128, 4}, {{5, 1}}},
      {"long chunks", {1, 1, 16, 24, 4}, {{35, 66}}},
      {"ragged", {2, 4, 22, 35, 4}, {{0, 3}, {1, 1}, {2, 2}, {6, 1}}},
      {"tiny inputs", {1, 3, 8, 8, 8}, {{9, 3}}, 1e-3F},
      {"KDA of full heads", {2, 2, 128, 128, 4, -5}, {{5, 1}}},
      {"KDA ragged", {3, 3, 22, 35, 4, -2}, {{0, 3}, {1, 1}, {35, 2}}},
  };
  for (const DeltaCase& scenario : scenarios) {
    cases.push_back({fmt::format("delta_rule {}", scenario.name), bf16_tolerance,
                     [=](Device& device) { return run_delta_rule(device, scenario); }});
  }
  cases.push_back({"delta_rule taken back", bf16_tolerance,
                   [](Device& device) { return run_rollback(device, {1, 2, 16, 40, 4}); }});
  cases.push_back({"delta_rule KDA taken back", bf16_tolerance,
                   [](Device& device) { return run_rollback(device, {2, 2, 16, 40, 4, -5}); }});
  add_prompt_cases(
      cases, {{"prompts among decodes", {1, 2, 22, 35, 4}, {{3, 1}, {5, 130}, {128, 2}}},
              {"prompt of full heads", {1, 1, 128, 128, 4}, {{129, 1}}},
              {"KDA prompts among decodes", {2, 2, 22, 35, 4, -5}, {{3, 1}, {5, 130}, {150, 2}}},
              {"KDA prompt of full heads", {1, 1, 128, 128, 4, -5}, {{129, 1}}}});
}

}  // namespace infersweep::kernels::cases
