#include <cmath>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/staging.hpp"

namespace infersweep::kernels::cases {
namespace {

constexpr int sampled_rows = 24;

std::vector<SampleResult> run_sample(Device& device, int vocabulary, SampleRequest request,
                                     bool ties) {
  device.reserve_workspace({.rows = sampled_rows,
                            .sequences = sampled_rows,
                            .vocabulary = vocabulary,
                            .heads = {1, 1, 2}});
  Staging staging(device, vocabulary);
  std::vector<float> logits = staging.random_floats(sampled_rows * vocabulary, 4);
  const float offset = request.penalises() ? 0 : 30;  // A penalty depends on a logit's sign.
  for (float& logit : logits) {
    logit = (ties ? std::round(logit) : logit) - offset;
  }
  std::vector<SampleRequest> requests(sampled_rows, request);
  for (int row = 0; row < sampled_rows; ++row) {
    requests[row].uniform = (static_cast<float>(row) + 0.371F) / sampled_rows;
  }
  const int words = token_set_words(vocabulary);
  std::vector<TokenSetWord> seen(std::size_t{sampled_rows} * words);
  for (int row = 0; row < sampled_rows; ++row) {
    for (int token = row % 3; token < vocabulary; token += 1 + row % 4) {
      add_token(seen.data() + std::ptrdiff_t{row} * words, token);
    }
  }
  SampleResult* results = staging.put(std::vector<SampleResult>(sampled_rows));
  device.sample(Rows<float>{staging.put(logits), sampled_rows, vocabulary}, staging.put(requests),
                Rows<TokenSetWord>{staging.put(seen), sampled_rows, words}, results);
  return staging.get(results, sampled_rows);
}

std::vector<float> flatten(const std::vector<SampleResult>& results, bool tokens) {
  std::vector<float> values;
  const auto add = [&](ScoredToken scored) {
    // The offset keeps a list of zeros from having no scale to be compared on.
    values.push_back((tokens ? static_cast<float>(scored.token) : -scored.logprob) + 1);
  };
  for (const SampleResult& result : results) {
    add(result.chosen);
    for (int place = 0; place < result.top_count; ++place) {
      add(result.top[place]);
    }
  }
  return values;
}

}  // namespace

void add_sample_cases(std::vector<OpCase>& cases) {
  const std::vector<SampleRequest> requests = {
      {.top_logprobs = max_top_logprobs},
      {.temperature = 1},
      {.temperature = 1e-6F},
      {.temperature = 1.7F, .top_k = 1},
      {.temperature = 0.8F, .top_k = 40, .top_logprobs = 3},
      {.temperature = 1, .top_p = 0.93F},
      {.temperature = 2, .top_p = 1e-6F},
      {.temperature = 2, .top_k = 12, .top_p = 0.61F},
      {.temperature = 1.5F, .min_p = 0.3F},
      {.temperature = 1, .min_p = 1},
      {.top_logprobs = 2, .repetition_penalty = 1.3F},
      {.temperature = 0.7F, .top_k = 20, .top_p = 0.8F, .min_p = 0.1F, .repetition_penalty = 1.5F},
      {.temperature = 1, .repetition_penalty = 0.5F},
  };
  constexpr int wide = 40'001;  // A GPU gives this its largest block, as it does a real vocabulary.
  for (const int vocabulary : {1, 13, 1000, 5003, wide}) {
    for (const SampleRequest& request : requests) {
      if (vocabulary == wide && request.temperature != 1e-6F &&
          request.top_logprobs < max_top_logprobs) {
        continue;
      }
      const bool ties = vocabulary == 1000;
      for (const bool tokens : {true, false}) {
        cases.push_back(
            {fmt::format("sample {} of {} at temperature {} top-k {} top-p {} min-p {} penalty {}",
                         tokens ? "tokens" : "logprobs", vocabulary, request.temperature,
                         request.top_k, request.top_p, request.min_p, request.repetition_penalty),
             tokens ? 0 : fp32_tolerance, [=](Device& device) {
               return flatten(run_sample(device, vocabulary, request, ties), tokens);
             }});
      }
    }
  }
}

}  // namespace infersweep::kernels::cases
