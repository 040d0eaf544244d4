#include "support/parity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/statistics.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {

using kernels::WeightFormat;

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
                  const DeviceMaker& make_device) {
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

}  // namespace infersweep::testing
