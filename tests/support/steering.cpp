#include "support/steering.hpp"

#include <cmath>

#include "core/numbers.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {
namespace {

using scheduler::Generation;

constexpr double logprob_rounding = 0.05;

Served serve_all(executor::Executor& executor, std::vector<Generation> generations) {
  scheduler::Engine engine(executor);
  Served served{.outputs = std::vector<Output>(generations.size())};
  for (std::size_t id = 0; id < generations.size(); ++id) {
    generations[id].on_event = [&output = served.outputs[id]](const scheduler::TokenEvent& event) {
      CHECK(event.error.empty());
      for (const auto& score :
           event.prompt_scores ? *event.prompt_scores : scheduler::PromptScores()) {
        output.emplace_back(score.chosen.token, score.chosen.logprob);
      }
      output.emplace_back(event.sample.chosen.token, event.sample.chosen.logprob);
    };
    engine.add(id, std::move(generations[id]));
  }
  while (!engine.idle()) {
    engine.step();
  }
  served.statistics = engine.statistics();
  return served;
}

Generation generation_of(const JsonField& sample, int max_tokens) {
  const JsonField fields = sample["fields"];
  const auto setting = [&](const char* name, double fallback) {
    return static_cast<float>(fields[name].number_or(fallback, -2, 2));
  };
  Generation generation{
      .prompt = sample["prompt"].integers(0, 999),
      .max_tokens = max_tokens,
      .stop_tokens = fields["stop_token_ids"].integers(0, 999),
      .sampling = {.repetition_penalty = setting("repetition_penalty", 1)},
      .penalties = {setting("presence_penalty", 0), setting("frequency_penalty", 0)},
      .min_tokens = fields["min_tokens"].int32_or(0, 0, max_tokens)};
  for (const std::string& token : fields["logit_bias"].keys()) {
    generation.biases.push_back(
        {std::stoi(token), static_cast<float>(fields["logit_bias"][token].number(-100, 100))});
  }
  return generation;
}

}  // namespace

Served serve_steered(executor::Executor& executor, const std::vector<int>& prompt_lengths,
                     int max_tokens) {
  std::vector<Generation> generations;
  for (std::size_t id = 0; id < 2 * prompt_lengths.size(); ++id) {
    Generation& generation =
        generations.emplace_back(Generation{.max_tokens = max_tokens, .seed = id});
    const int length = prompt_lengths[id % prompt_lengths.size()];
    for (int position = 0; position < length; ++position) {
      generation.prompt.push_back(
          static_cast<int>(random_bits(length, position) % executor.limits().vocabulary));
    }
    if (id % 4 != 3) {
      generation.score_alternatives = 1;
    }
    if (id % 3 != 1) {
      generation.penalties = {0.4F, 0.7F};
    }
    if (id % 2 == 0) {
      generation.stop_tokens = {0, 1};
      generation.biases = {{1, 6}, {2, -0.5F}};
      generation.min_tokens = max_tokens - 1 - static_cast<int>(id % 3);
    }
    if (id % 5 == 2) {
      generation.sampling = {.temperature = 0.9F, .repetition_penalty = 1.5F};
    }
  }
  return serve_all(executor, std::move(generations));
}

void check_steering_parity(model::Model& model) {
  const JsonField steering = expected("tiny-qwen3-steering");
  const JsonField scores = expected("tiny-qwen3-scores");
  const std::vector<int> prompt = scores["prompt"].integers(0, 999);
  std::vector<Generation> generations;
  for (const JsonField& sample : steering["cases"].items()) {
    generations.push_back(generation_of(sample, steering["max_tokens"].int32(1, 99)));
  }
  generations.push_back({.prompt = prompt, .score_alternatives = 0});
  executor::Rank rank(model);
  const std::vector<Output> outputs = serve_all(rank, std::move(generations)).outputs;

  const auto check_entry = [](const auto& entry, int token, const JsonField& logprob) {
    CHECK(entry.first == token);
    CHECK(std::abs(entry.second - logprob.number(-99, 0)) < logprob_rounding);
  };
  for (std::size_t index = 0; index < steering["cases"].size(); ++index) {
    const JsonField sample = steering["cases"].at(index);
    INFO(sample["fields"].text());
    REQUIRE(outputs[index].size() == sample["tokens"].size());
    for (std::size_t at = 0; at < outputs[index].size(); ++at) {
      check_entry(outputs[index][at], sample["tokens"].at(at).int32(0, 999),
                  sample["logprobs"].at(at));
    }
  }
  REQUIRE(outputs.back().size() == prompt.size());
  for (std::size_t at = 0; at + 1 < prompt.size(); ++at) {
    check_entry(outputs.back()[at], prompt[at + 1], scores["cases"].at(at)["logprob"]);
  }
}

}  // namespace infersweep::testing
