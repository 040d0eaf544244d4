// Logits against those of transformers, which computed in fp32 from the same weights.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "../kernels/modelled_avx512.hpp"
#include "base/statistics.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "reference/reference_device.hpp"
#include "support/catch.hpp"
#include "support/loaded_model.hpp"

namespace infersweep::testing {
namespace {

using kernels::WeightFormat;

/// The largest error in any logit, in standard deviations of its position's logits. For scale, on
/// SmolLM2 transformers itself is off by 0.27 in bf16, and by 0.28 with our int8 scheme simulated.
constexpr double bf16_tolerance = 0.06;
constexpr double int8_tolerance = 0.5;

double largest_logit_error(model::Model& model, const JsonField& expectation) {
  const std::vector<int> prompt = expectation["prompt"].integers(0, 1 << 20);
  std::vector<std::int32_t> pages(model.capacity().pages);
  std::iota(pages.rbegin(), pages.rend(), 0);
  double largest = 0;
  int cached = 0;
  for (const JsonField& point : expectation["cases"].items()) {
    const int end = point["position"].int32(0, 1 << 20) + 1;
    const model::StepItem item{std::span(prompt).subspan(cached, end - cached), cached, pages,
                               kernels::SampleRequest{}};
    model.step({&item, 1});
    cached = end;

    const std::vector<float> logits = model.read_logits(0);
    const double spread = population_deviation(std::vector<double>(logits.begin(), logits.end()));
    const std::vector<int> tokens = point["tokens"].integers(0, 1 << 20);
    for (std::size_t index = 0; index < tokens.size(); ++index) {
      const double error = logits.at(tokens[index]) - point["logits"].at(index).number(-1e3, 1e3);
      REQUIRE(std::isfinite(error));
      largest = std::max(largest, std::abs(error) / spread);
    }
  }
  return largest;
}

void check_parity(const fs::path& folder, const JsonField& expectation,
                  const std::function<std::unique_ptr<kernels::Device>()>& make_device) {
  const JsonField config = expectation["config"];
  for (const WeightFormat precision : {WeightFormat::bf16, WeightFormat::int8}) {
    const LoadedModel loaded(folder, make_device(),
                             {.precision = precision, .max_length = 400, .max_sequences = 1},
                             config.present() ? std::optional(config) : std::nullopt);
    INFO(loaded.device->info().kernels << (precision == WeightFormat::bf16 ? " bf16" : " int8"));
    CHECK(largest_logit_error(*loaded.model, expectation) <=
          (precision == WeightFormat::bf16 ? bf16_tolerance : int8_tolerance));
  }
}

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

TEST_CASE("SmolLM2 gives the logits of transformers") {
  if (const auto folder = real_model()) {
    check_parity(*folder, expected("smollm2-logits"), [] { return kernels::cpu::make_device(2); });
  }
}

}  // namespace
}  // namespace infersweep::testing
