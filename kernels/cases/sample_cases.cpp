#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/core.h>

#include "cases/op_cases.hpp"
#include "cases/staging.hpp"

namespace infersweep::kernels::cases {
namespace {

constexpr int sampled_rows = 24;

/// What a case adds to its request.
enum class Extra { nothing, edits, given_tokens };

/// Every fourth row has no edits. The others bar their likeliest token, and change a third of all.
LogitEdits stage_edits(Staging& staging, const std::vector<float>& logits, int vocabulary) {
  const std::vector<float> amounts = staging.random_floats(2 * vocabulary, 4);
  std::vector<LogitEdit> edits;
  std::vector<std::int32_t> starts = {0};
  for (int row = 0; row < sampled_rows; ++row) {
    const auto own = std::span(logits).subspan(row * vocabulary, vocabulary);
    const auto likeliest = std::ranges::max_element(own) - own.begin();
    for (int token = vocabulary - 1; token >= 0 && row % 4 != 1; --token) {
      if (token == likeliest) {
        edits.push_back({token, -INFINITY, 0, 0});
      } else if ((token + row) % 3 == 0) {
        edits.push_back({token, amounts[token], amounts[vocabulary + token], 0});
      }
    }
    starts.push_back(static_cast<std::int32_t>(edits.size()));
  }
  return {staging.put(edits), staging.put(starts)};
}

std::vector<SampleResult> run_sample(Device& device, int vocabulary, SampleRequest request,
                                     bool ties, Extra extra) {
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
    requests[row].given_token = extra == Extra::given_tokens ? row * 37 % vocabulary : -1;
  }
  const int words = token_set_words(vocabulary);
  std::vector<TokenSetWord> seen(std::size_t{sampled_rows} * words);
  for (int row = 0; row < sampled_rows; ++row) {
    for (int token = row % 3; token < vocabulary; token += 1 + row % 4) {
      add_token(seen.data() + std::ptrdiff_t{row} * words, token);
    }
  }
  SampleResult* results = staging.put(std::vector<SampleResult>(sampled_rows));
  const Rows<float> rows{staging.put(logits), sampled_rows, vocabulary};
  const LogitEdits edits =
      extra == Extra::edits ? stage_edits(staging, logits, vocabulary) : LogitEdits();
  // A second run shows any logit that the first left edited.
  for (int run = 0; run < (extra == Extra::edits ? 2 : 1); ++run) {
    device.sample(rows, staging.put(requests),
                  Rows<TokenSetWord>{staging.put(seen), sampled_rows, words}, edits, results);
  }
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
    add({result.rank, 0});
    for (int place = 0; place < result.top_count; ++place) {
      add(result.top[place]);
    }
  }
  return values;
}

void add_cases_with_extras(std::vector<OpCase>& cases) {
  const auto add = [&](const char* name, int vocabulary, SampleRequest request, Extra extra) {
    for (const bool tokens : {true, false}) {
      cases.push_back(
          {fmt::format("sample {} of {} {}", tokens ? "tokens" : "logprobs", vocabulary, name),
           tokens ? 0 : fp32_tolerance, [=](Device& device) {
             const bool ties = extra == Extra::given_tokens;
             return flatten(run_sample(device, vocabulary, request, ties, extra), tokens);
           }});
    }
  };
  for (const int vocabulary : {13, 5003}) {
    add("greedily with edits", vocabulary, {.top_logprobs = 2}, Extra::edits);
    add("with edits and a penalty", vocabulary,
        {.temperature = 2, .top_k = 12, .top_p = 0.9F, .repetition_penalty = 1.5F}, Extra::edits);
    add("that are given", vocabulary, {.top_logprobs = 2}, Extra::given_tokens);
  }
}

}  // namespace

void add_sample_cases(std::vector<OpCase>& cases) {
  add_cases_with_extras(cases);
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
               return flatten(run_sample(device, vocabulary, request, ties, Extra::nothing),
                              tokens);
             }});
      }
    }
  }
}

}  // namespace infersweep::kernels::cases
