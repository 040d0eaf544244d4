#include "support/parity.hpp"

#include "../kernels/modelled_avx512.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::engine_parity_test {
namespace {

/// Each path that this processor has, and the model of AVX-512.
std::vector<DeviceMaker> cpu_devices() {
  std::vector<kernels::cpu::KernelSet> paths = kernels::cpu::usable_paths();
  paths.push_back(modelled_avx512_kernels());
  std::vector<DeviceMaker> makers;
  makers.reserve(paths.size());
  for (const auto& path : paths) {
    makers.emplace_back([path] { return kernels::cpu::make_device(2, path); });
  }
  return makers;
}

TEST_CASE("tiny models give the logits of transformers on every path") {
  for (const DeviceMaker& make_device : cpu_devices()) {
    check_dense_fixtures(make_device);
  }
}

TEST_CASE("each family and format gives the logits of transformers on every path") {
  for (const DeviceMaker& make_device : cpu_devices()) {
    check_family_and_format_fixtures(make_device);
  }
}

TEST_CASE("a sequence sees nothing of the one that had its pages and its state slot") {
  for (const DeviceMaker& make_device : cpu_devices()) {
    for (const char* name : all_families()) {
      check_reuse(name, make_device);
    }
  }
}

TEST_CASE("the parity check fails a model with the wrong RoPE") {
  const LoadedModel loaded(fixture("tiny-qwen3"), kernels::cpu::make_device(1), {});
  CHECK(largest_logit_error(*loaded.model, expected("tiny-qwen3-yarn-logits")) > int8_tolerance);
}

TEST_CASE("SmolLM2 gives the logits of transformers on every path") {
  const auto folder = real_model();
  if (!folder) {
    return;
  }
  for (const auto& path : kernels::cpu::usable_paths()) {
    check_parity(*folder, expected("smollm2-logits"),
                 [&] { return kernels::cpu::make_device(2, path); });
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_parity_test
