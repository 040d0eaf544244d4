// What the GPU device does when its chip, its library or its memory lets it down.

#include "core/numbers.hpp"
#include "emulated_gpu.hpp"
#include "executor/draft_model.hpp"
#include "support/catch.hpp"
#include "support/loaded_model.hpp"
#include "support/served.hpp"

namespace infersweep::testing::gpu_failures_test {
namespace {

TEST_CASE("tiles that fail the self-test give way to portable ones") {
  const std::string flavour = GENERATE("mma", "mfma16", "mfma32", "wmma");
  emulator::Behaviour behaviour{.swaps_matrix_lanes = true};
  const auto device = emulated_gpu({flavour}, behaviour);
  CHECK(device->info().kernels == "portable");
  CHECK(device->info().failed_self_test);
  REQUIRE(device->info().fallbacks.size() == 1);
  check_contains(device->info().fallbacks[0], flavour.substr(0, 4) + " tiles failed the self-test");
  Failures failures;
  check::check_ops(*device, failures.report(), [](std::string_view name) {
    return name == "linear bf16 16x63 to 65" || name == "attention odd head size";
  });
  CHECK(failures.checks == 2);
  failures.check_none();
}

TEST_CASE("FP8 and FP4 instructions that fail the self-test give way to bf16 ones") {
  const auto [flavour, formats] =
      GENERATE(std::pair("mma", 3U), std::pair("mfma16", 1U), std::pair("mfma32", 2U));
  emulator::Behaviour behaviour;
  CHECK(emulated_gpu({flavour}, behaviour)->info().narrow_formats.size() == formats);

  behaviour.swaps_narrow_lanes = true;
  const auto device = emulated_gpu({flavour}, behaviour);
  CHECK(device->info().narrow_formats.empty());
  CHECK(device->info().failed_self_test);
  REQUIRE(device->info().fallbacks.size() == formats);
  check_contains(device->info().fallbacks[0], "the fp8 matrix instructions failed the self-test");
  Failures failures;
  check::check_ops(*device, failures.report(), [](std::string_view name) {
    return name == "linear_swiglu fp8 129x100 to 40 narrowed";
  });
  CHECK(failures.checks == 1);
  failures.check_none();
}

TEST_CASE("a library that fails the self-test is not used") {
  emulator::Behaviour behaviour{.library_ignores_sums = true};
  const auto device = emulated_gpu({.flavour = "mma", .has_library = true}, behaviour);
  CHECK(device->info().libraries.size() == 1);  // The one for attention stays.
  CHECK(device->info().failed_self_test);
  REQUIRE(device->info().fallbacks.size() == 1);
  check_contains(device->info().fallbacks[0], "the emulated library failed the self-test");
  Failures failures;
  check::check_tiny_models(*device, failures.report(), is_dense_model);
  failures.check_none();
}

TEST_CASE("running out of device memory names the device and the allocation") {
  emulator::Behaviour behaviour;
  const auto device = emulated_gpu({.flavour = "mma", .memory_bytes = mebibyte}, behaviour);
  CHECK(error_of([&] { device->allocate(2 * mebibyte); }) ==
        "Emulated GPU (mma): allocating 2.0 MiB failed: out of memory");
}

TEST_CASE("a fault in a kernel names the device and the work that it was part of") {
  emulator::Behaviour behaviour;
  const LoadedModel loaded(fixture("tiny-llama"), emulated_gpu({"mma"}, behaviour),
                           {.max_length = 64, .max_sequences = 1});
  loaded.model->read_logits(0);  // Waits for the work of loading.
  behaviour.failing_kernel = "merge_splits";
  CHECK(error_of([&] { serve(*loaded.model, {5}, 2); }) ==
        "Emulated GPU (mma): the work up to a captured step failed: an illegal address");
}

TEST_CASE("a head too wide for the GPU kernels is refused") {
  emulator::Behaviour behaviour;
  const auto device = emulated_gpu({"mma"}, behaviour);
  check_contains(
      error_of([&] { (void)device->kv_page_bytes({1, 1, 258}, kernels::CacheFormat::bf16); }),
      "heads of up to 256 features, and this model's have 258");
}

TEST_CASE("a draft model's memory includes its workspace for the target's length") {
  emulator::Behaviour behaviour;
  const auto device = emulated_gpu({"mma"}, behaviour);
  const model::Config config =
      model::read_config(JsonField::load(fixture("tiny-deepseek") / "config.json"));
  const model::Options options{
      .max_length = 256, .max_sequences = 1, .max_step_tokens = 256, .draft_tokens = 2};
  const executor::DraftPlan plan(config, config, options, *device);
  const model::Capacity draft =
      plan.capacity_beside(plan_capacity(config, options, *device, device->available_bytes()));
  CHECK(plan.companion().fixed_bytes >=
        draft.weight_bytes + device->workspace_bytes(step_limits(config, draft)));
}

TEST_CASE("the KV cache fills the share of a GPU's memory that is asked for") {
  constexpr std::uint64_t memory = 80 * 1024 * mebibyte;
  emulator::Behaviour behaviour;
  const auto device = emulated_gpu({.flavour = "mma", .memory_bytes = memory}, behaviour);
  const model::Config config =
      model::read_config(JsonField::load(source_path("configs/models/llama-3.1-8b/config.json")));
  const auto plan = [&](double share) {
    return model::plan_capacity(config, {.max_step_tokens = 8192, .gpu_memory_share = share},
                                *device, device->available_bytes());
  };
  const auto total_of = [](const model::Capacity& capacity) {
    return static_cast<double>(capacity.weight_bytes + capacity.scratch_bytes +
                               capacity.kv_cache_bytes);
  };
  for (const double share : {0.3, 0.9}) {
    CHECK(total_of(plan(share)) <= share * memory);
    CHECK(total_of(plan(share)) > share * memory - 4 * mebibyte);  // One page.
  }
  CHECK(total_of(plan(1)) <= static_cast<double>(device->available_bytes()));
  check_contains(error_of([&] { plan(0.1); }),
                 "8.0 GiB is available on Emulated GPU at --gpu-memory-utilization 0.1");
}

}  // namespace
}  // namespace infersweep::testing::gpu_failures_test
