#include "support/parity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/statistics.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {

using kernels::WeightFormat;

std::vector<const char*> all_families() {
  std::vector<const char*> names(dense_families.begin(), dense_families.end());
  names.insert(names.end(), tiny_families.begin(), tiny_families.end());
  return names;
}

int max_length_for(const std::string& name) {
  return expected(name + "-logits")["prompt"].size() > 128 ? 400 : 128;
}

double logit_error_at(const JsonField& point, const std::vector<float>& logits) {
  const double spread = population_deviation(std::vector<double>(logits.begin(), logits.end()));
  const std::vector<int> tokens = point["tokens"].integers(0, 1 << 20);
  double largest = 0;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const double error = logits.at(tokens[index]) - point["logits"].at(index).number(-1e3, 1e3);
    REQUIRE(std::isfinite(error / spread));
    largest = std::max(largest, std::abs(error) / spread);
  }
  return largest;
}

std::vector<double> logit_errors(model::Model& model, const JsonField& expectation,
                                 Feeding feeding) {
  const std::vector<int> prompt = expectation["prompt"].integers(0, 1 << 20);
  std::vector<std::int32_t> pages(model.capacity().pages);
  std::iota(pages.rbegin(), pages.rend(), 0);
  std::vector<double> errors;
  int cached = 0;
  for (const JsonField& point : expectation["cases"].items()) {
    const int end = point["position"].int32(0, 1 << 20) + 1;
    while (cached < end) {
      const int count = feeding == Feeding::tokens ? 1 : end - cached;
      const model::StepItem item{std::span(prompt).subspan(cached, count), cached, pages,
                                 kernels::SampleRequest{}, model.capacity().max_sequences - 1};
      model.step({&item, 1});
      cached += count;
    }
    errors.push_back(logit_error_at(point, model.read_logits(0)));
  }
  REQUIRE_FALSE(errors.empty());
  return errors;
}

double largest_logit_error(model::Model& model, const JsonField& expectation, Feeding feeding) {
  return std::ranges::max(logit_errors(model, expectation, feeding));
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

void check_stored_parity(const std::string& name, const DeviceMaker& make_device, Feeding feeding) {
  const LoadedModel loaded(
      fixture(name), make_device(),
      {.max_length = max_length_for(name), .max_sequences = 2, .max_step_tokens = 64});
  INFO(name << " on " << loaded.device->info().kernels
            << (feeding == Feeding::tokens ? ", by tokens" : ", in chunks"));
  CHECK(largest_logit_error(*loaded.model, expected(name + "-logits"), feeding) <= bf16_tolerance);
}

void check_reuse(const std::string& name, const DeviceMaker& make_device) {
  const LoadedModel loaded(fixture(name), make_device(),
                           {.max_length = max_length_for(name), .max_sequences = 1});
  INFO(name << " on " << loaded.device->info().kernels);
  const JsonField expectation = expected(name + "-logits");
  const std::vector<double> when_new = logit_errors(*loaded.model, expectation);
  CHECK(logit_errors(*loaded.model, expectation) == when_new);
}

void check_dense_fixtures(const DeviceMaker& make_device) {
  for (const std::string name :
       {"tiny-llama", "tiny-qwen3", "tiny-qwen3-yarn", "tiny-qwen3-linear"}) {
    INFO(name);
    const fs::path folder = fixture(name.substr(0, std::string_view("tiny-llama").size()));
    check_parity(folder, expected(name + "-logits"), make_device);
  }
}

void check_family_and_format_fixtures(const DeviceMaker& make_device) {
  std::vector<const char*> names = all_families();
  names.insert(names.end(), family_variants.begin(), family_variants.end());
  names.insert(names.end(), quantised_families.begin(), quantised_families.end());
  names.insert(names.end(), quantised_llamas.begin(), quantised_llamas.end());
  for (const char* name : names) {
    check_stored_parity(name, make_device, Feeding::chunks);
    check_stored_parity(name, make_device, Feeding::tokens);
  }
}

}  // namespace infersweep::testing
