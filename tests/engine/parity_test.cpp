#include "support/parity.hpp"

#include "../kernels/modelled_avx512.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "reference/reference_device.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {
namespace {

TEST_CASE("tiny models give the logits of transformers on every path") {
  const std::string name =
      GENERATE("tiny-llama", "tiny-qwen3", "tiny-qwen3-yarn", "tiny-qwen3-linear");
  INFO(name);
  const fs::path folder = fixture(name.substr(0, std::string_view("tiny-llama").size()));
  const JsonField expectation = expected(name + "-logits");
  check_parity(folder, expectation, [] { return kernels::reference::make_device(); });
  std::vector<kernels::cpu::KernelSet> paths = kernels::cpu::usable_paths();
  paths.push_back(modelled_avx512_kernels());
  for (const auto& path : paths) {
    check_parity(folder, expectation, [&] { return kernels::cpu::make_device(2, path); });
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
}  // namespace infersweep::testing
