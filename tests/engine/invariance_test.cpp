// The CPU kernels sum in one fixed order, so these tests ask for equal bits, not just equal tokens.

#include "base/numbers.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "scheduler/engine.hpp"
#include "support/catch.hpp"
#include "support/loaded_model.hpp"

namespace infersweep::testing {
namespace {

using kernels::WeightFormat;

/// Each token with its log-probability.
using Output = std::vector<std::pair<std::int32_t, float>>;

struct Served {
  std::vector<Output> outputs;
  scheduler::Statistics statistics;
};

/// Every third request samples; the others are greedy.
Served serve(model::Model& model, const std::vector<int>& prompt_lengths, int max_tokens) {
  scheduler::Engine engine(model);
  Served served{.outputs = std::vector<Output>(prompt_lengths.size())};
  for (std::size_t id = 0; id < prompt_lengths.size(); ++id) {
    scheduler::Generation generation{.max_tokens = max_tokens, .seed = id};
    for (int position = 0; position < prompt_lengths[id]; ++position) {
      generation.prompt.push_back(static_cast<int>(random_bits(id, position) % 400));
    }
    if (id % 3 == 2) {
      generation.sampling = {.temperature = 0.9F, .top_k = 50, .top_p = 0.95F};
    }
    generation.on_event = [&output = served.outputs[id]](const scheduler::TokenEvent& event) {
      output.emplace_back(event.sample.chosen.token, event.sample.chosen.logprob);
    };
    engine.add(id, std::move(generation));
  }
  while (!engine.idle()) {
    engine.step();
  }
  served.statistics = engine.statistics();
  return served;
}

void check_invariance(const fs::path& folder, const kernels::cpu::KernelSet& path,
                      WeightFormat precision, const std::vector<int>& lengths, int max_tokens) {
  const auto serve_with = [&](int threads, model::Options options) {
    options.precision = precision;
    options.max_length = *std::ranges::max_element(lengths) + max_tokens;
    const LoadedModel loaded(folder, kernels::cpu::make_device(threads, path), options);
    return serve(*loaded.model, lengths, max_tokens);
  };
  const Served alone = serve_with(1, {.max_sequences = 1, .max_step_tokens = 512});
  REQUIRE(alone.outputs.back().size() == static_cast<std::size_t>(max_tokens));

  const bool batching_changes_nothing = serve_with(2, {}).outputs == alone.outputs;
  CHECK(batching_changes_nothing);
  const bool chunking_changes_nothing =
      serve_with(2, {.max_step_tokens = 7}).outputs == alone.outputs;
  CHECK(chunking_changes_nothing);

  // Just room for the longest request.
  const LoadedModel sizing(
      folder, kernels::cpu::make_device(1, path),
      {.max_length = *std::ranges::max_element(lengths) + max_tokens, .max_sequences = 1});
  const Served squeezed =
      serve_with(2, {.kv_cache_bytes = sizing.model->capacity().kv_cache_bytes});
  CHECK(squeezed.statistics.preemptions > 0);
  CHECK(squeezed.statistics.used_pages == 0);
  const bool preemption_changes_nothing = squeezed.outputs == alone.outputs;
  CHECK(preemption_changes_nothing);
}

TEST_CASE("tokens do not depend on the batch or chunking or preemption") {
  const std::string name = GENERATE("tiny-llama", "tiny-qwen3");
  const WeightFormat precision = GENERATE(WeightFormat::bf16, WeightFormat::int8);
  for (const auto& path : kernels::cpu::usable_paths()) {
    INFO(name << " on " << path.name);
    check_invariance(fixture(name), path, precision, {60, 1, 63, 64, 65, 250, 5, 300, 127}, 80);
  }
}

TEST_CASE("SmolLM2's tokens do not depend on the batch or chunking or preemption") {
  if (const auto folder = real_model()) {
    check_invariance(*folder, kernels::cpu::choose_path("auto"), WeightFormat::bf16, {60, 58, 70},
                     10);
  }
}

}  // namespace
}  // namespace infersweep::testing
