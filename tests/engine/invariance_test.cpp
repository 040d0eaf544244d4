// The CPU kernels sum in one fixed order, so these tests ask for equal bits, not just equal tokens.

#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "kernels/coded_rows.hpp"
#include "support/catch.hpp"
#include "support/parity.hpp"
#include "support/served.hpp"

namespace infersweep::testing::engine_invariance_test {
namespace {

using kernels::CacheFormat;
using kernels::WeightFormat;

void check_invariance(const fs::path& folder, const kernels::cpu::KernelSet& path,
                      WeightFormat precision, const std::vector<int>& lengths, int max_tokens,
                      CacheFormat cache = CacheFormat::bf16) {
  const auto serve_with = [&](int threads, model::Options options) {
    options.precision = precision;
    options.cache_format = cache;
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
  const LoadedModel sizing(folder, kernels::cpu::make_device(1, path),
                           {.max_length = *std::ranges::max_element(lengths) + max_tokens,
                            .max_sequences = 1,
                            .cache_format = cache});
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

// One sequence at a time also means that each takes over the state slot of the one before.
TEST_CASE("no family's tokens depend on the batch or chunking or preemption") {
  const auto [precision, cache] = GENERATE(std::pair(WeightFormat::bf16, CacheFormat::bf16),
                                           std::pair(WeightFormat::int8, CacheFormat::bf16),
                                           std::pair(WeightFormat::fp8, CacheFormat::fp8),
                                           std::pair(WeightFormat::nvfp4, CacheFormat::fp8),
                                           std::pair(WeightFormat::mxfp4, CacheFormat::bf16));
  for (const char* name : all_families()) {
    for (const auto& path : kernels::cpu::usable_paths()) {
      INFO(name << " in " << name_of(precision) << " on " << path.name);
      check_invariance(fixture(name), path, precision, {60, 1, 63, 64, 130, 5}, 12, cache);
    }
  }
}

TEST_CASE("SmolLM2's tokens do not depend on the batch or chunking or preemption") {
  if (const auto folder = real_model()) {
    check_invariance(*folder, kernels::cpu::choose_path("auto"), WeightFormat::bf16, {60, 58, 70},
                     10);
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_invariance_test
