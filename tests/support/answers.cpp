#include "support/answers.hpp"

#include <cmath>

#include <fmt/ranges.h>

#include "core/numbers.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {
namespace {

/// `prompt` holds the items of a JSON array.
JsonField complete_greedily(const EngineServer& server, std::string_view prompt, int max_tokens,
                            std::string_view more_fields = "") {
  return server.json(
      "/v1/completions",
      fmt::format(R"({{"prompt":[{}],"max_tokens":{},"temperature":0,"ignore_eos":true,)"
                  R"("logprobs":0,"return_token_ids":true{}}})",
                  prompt, max_tokens, more_fields));
}

std::vector<Output> outputs_of(const JsonField& reply) {
  std::vector<Output> outputs;
  for (const JsonField& choice : reply["choices"].items()) {
    Output& output = outputs.emplace_back();
    for (const int token : choice["token_ids"].integers(0, 1 << 20)) {
      const double logprob =
          choice["logprobs"]["token_logprobs"].at(output.size()).number(-1e3, 1e-3);
      output.emplace_back(token, static_cast<float>(logprob));
    }
  }
  return outputs;
}

}  // namespace

std::vector<Output> answers_of(const EngineServer& server, const std::vector<int>& lengths,
                               int max_tokens, int vocabulary, std::string_view more_fields) {
  std::vector<std::string> prompts;
  for (const int length : lengths) {
    std::vector<std::string> tokens(length);
    for (int position = 0; position < length; ++position) {
      tokens[position] = std::to_string(random_bits(length, position) % vocabulary);
    }
    prompts.push_back(fmt::format("[{}]", join(tokens, ",")));
  }
  return outputs_of(complete_greedily(server, join(prompts, ","), max_tokens, more_fields));
}

Replayed replay(const EngineServer& server, const std::vector<std::vector<Prompt>>& rounds,
                int max_tokens) {
  Replayed replayed;
  for (const std::vector<Prompt>& round : rounds) {
    for (const Prompt& prompt : round) {
      const JsonField reply =
          complete_greedily(server, fmt::format("{}", fmt::join(prompt, ",")), max_tokens);
      replayed.outputs.push_back(outputs_of(reply).at(0));
      replayed.prompt_tokens += reply["usage"]["prompt_tokens"].int32(1, 1 << 20);
      replayed.cached_tokens +=
          reply["usage"]["prompt_tokens_details"]["cached_tokens"].int32(0, 1 << 20);
    }
  }
  return replayed;
}

void check_alike(const std::vector<Output>& expected, const std::vector<Output>& actual,
                 double tolerance) {
  REQUIRE(expected.size() == actual.size());
  std::size_t alike = 0;
  std::size_t all = 0;
  std::string differences;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const Output& output = expected[index];
    REQUIRE(output.size() == actual[index].size());
    const auto is_alike = [&](const auto& left, const auto& right) {
      return left.first == right.first && std::abs(left.second - right.second) <= tolerance;
    };
    const auto [ours, theirs] = std::ranges::mismatch(output, actual[index], is_alike);
    if (ours != output.end()) {
      differences += fmt::format("; output {} has token {} at {} for {} at {}", index,
                                 theirs->first, theirs->second, ours->first, ours->second);
    }
    alike += ours - output.begin();
    all += output.size();
  }
  INFO(alike << " of " << all << " tokens are alike" << differences);
  CHECK(4 * alike >= 3 * all);
  CHECK(all > 0);
}

}  // namespace infersweep::testing
