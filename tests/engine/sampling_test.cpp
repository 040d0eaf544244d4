// The repetition penalty and min-p, against what transformers makes of them.

#include <cmath>

#include "cpu/cpu_device.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::engine_sampling_test {
namespace {

std::vector<float> floats_of(const JsonField& list) {
  std::vector<float> values;
  for (const JsonField& item : list.items()) {
    values.push_back(static_cast<float>(item.number(-100, 100)));
  }
  return values;
}

TEST_CASE("each token is drawn with the probability that transformers gives it") {
  constexpr int draws = 2000;
  const JsonField file = expected("sampling");
  std::vector<float> logits = floats_of(file["logits"]);
  const auto vocabulary = static_cast<int>(logits.size());
  const int words = kernels::token_set_words(vocabulary);
  std::vector<kernels::TokenSetWord> seen(words);
  for (const int token : file["seen"].integers(0, vocabulary - 1)) {
    kernels::add_token(seen.data(), token);
  }
  const auto device = kernels::cpu::make_device(1);
  device->reserve_workspace(
      {.rows = 1, .sequences = 1, .vocabulary = vocabulary, .heads = {1, 1, 2}});

  for (const JsonField& sample : file["cases"].items()) {
    const auto setting = [&](const char* name) {
      return static_cast<float>(sample[name].number(0, 100));
    };
    kernels::SampleRequest request{.temperature = setting("temperature"),
                                   .top_k = sample["top_k"].int32(0, vocabulary),
                                   .top_p = setting("top_p"),
                                   .min_p = setting("min_p"),
                                   .repetition_penalty = setting("repetition_penalty")};
    // Evenly spaced cuts give each token its share, to within one draw.
    std::vector<int> counts(vocabulary);
    for (int draw = 0; draw < draws; ++draw) {
      request.uniform = (static_cast<float>(draw) + 0.5F) / draws;
      kernels::SampleResult result{};
      device->sample({logits.data(), 1, vocabulary}, &request, {seen.data(), 1, words}, {},
                     &result);
      ++counts.at(result.chosen.token);
    }
    const std::vector<float> probabilities = floats_of(sample["probabilities"]);
    for (int token = 0; token < vocabulary; ++token) {
      INFO("token " << token << " at temperature " << request.temperature);
      CHECK(std::abs(static_cast<float>(counts[token]) - draws * probabilities[token]) <= 1.01F);
    }
  }
}

TEST_CASE("a repetition penalty gives the output of transformers") {
  const EngineServer server(fixture("tiny-qwen3"), {"--max-num-batched-tokens", "64"});
  const JsonField file = expected("tiny-qwen3-penalty");
  for (const JsonField& sample : file["cases"].items()) {
    const JsonField reply = server.json(
        "/v1/completions",
        fmt::format(R"({{"prompt":{},"repetition_penalty":{},"max_tokens":{},"temperature":0,)"
                    R"("ignore_eos":true,"return_token_ids":true}})",
                    sample["prompt"].text(), file["repetition_penalty"].text(),
                    sample["penalised"].size()));
    CHECK(reply["choices"].at(0)["token_ids"].text() == sample["penalised"].text());
    CHECK(sample["penalised"].text() != sample["plain"].text());
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_sampling_test
