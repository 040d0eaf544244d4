// Penalties, biases, minimum lengths and the scores of prompts.

#include "support/steering.hpp"

#include <cmath>
#include <numeric>

#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "crypto/job_token.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/lively_model.hpp"
#include "support/speculation.hpp"

namespace infersweep::testing::engine_steering_test {
namespace {

const std::string completions = "/v1/completions";

JsonField choice_for(const EngineServer& server, std::string_view fields) {
  return server.json(completions, fmt::format(R"({{"temperature":0,{}}})", fields))["choices"].at(
      0);
}

void check_steered_outputs(const EngineServer& server) {
  const JsonField file = expected("tiny-qwen3-steering");
  for (const JsonField& sample : file["cases"].items()) {
    const std::string fields = sample["fields"].text();
    INFO(fields);
    const JsonField choice = choice_for(
        server,
        fmt::format(R"("prompt":{},"max_tokens":{},"ignore_eos":true,"return_token_ids":true,{})",
                    sample["prompt"].text(), file["max_tokens"].text(),
                    fields.substr(1, fields.size() - 2)));
    CHECK(choice["token_ids"].text() == sample["tokens"].text());
  }
}

void check_prompt_scores(const EngineServer& server) {
  const JsonField file = expected("tiny-qwen3-scores");
  const JsonField choice = choice_for(
      server,
      fmt::format(R"("prompt":{},"max_tokens":0,"echo":true,"logprobs":0,"prompt_logprobs":2)",
                  file["prompt"].text()));
  const JsonField echoed = choice["logprobs"];
  REQUIRE(echoed["token_logprobs"].size() == file["prompt"].size());
  REQUIRE(choice["prompt_logprobs"].size() == file["prompt"].size());
  CHECK_FALSE(echoed["token_logprobs"].at(0).present());
  CHECK_FALSE(choice["prompt_logprobs"].at(0).present());
  const auto distance = [](const JsonField& left, const JsonField& right) {
    return std::abs(left.number(-999, 999) - right.number(-999, 999));
  };
  for (std::size_t at = 1; at < file["prompt"].size(); ++at) {
    const JsonField score = file["cases"].at(at - 1);
    const JsonField tokens = choice["prompt_logprobs"].at(at);
    const JsonField own = tokens[file["prompt"].at(at).text()];
    CHECK(distance(echoed["token_logprobs"].at(at), score["logprob"]) < 0.05);
    CHECK(echoed["top_logprobs"].at(at).keys().size() == 1);
    CHECK(own["logprob"].text() == echoed["token_logprobs"].at(at).text());
    CHECK(distance(own["rank"], score["rank"]) <= 8);  // Rounding reorders near ties.
    CHECK(std::ranges::count_if(tokens.keys(), [&](const std::string& token) {
            return tokens[token]["rank"].text() == "1" &&
                   distance(tokens[token]["logprob"], score["best"]) < 0.05;
          }) == 1);
  }
}

TEST_CASE("each CPU path steers tokens and scores a prompt as transformers does") {
  for (const auto& path : kernels::cpu::usable_paths()) {
    INFO(path.name);
    const LoadedModel loaded(fixture("tiny-qwen3"), kernels::cpu::make_device(1, path),
                             {.max_length = 160, .max_sequences = 6, .max_step_tokens = 100});
    check_steering_parity(*loaded.model);
  }
}

TEST_CASE("steering and scores do not depend on chunks or preemption or prefixes or speculation") {
  // The first sequence needs its second page while the second is still being scored.
  const std::vector<int> lengths = {58, 130, 1, 60, 5};
  constexpr int max_tokens = 12;
  for (const char* name : families_with_heads) {
    INFO(name);
    const LivelyModel model(name, 6);
    const LoadedModel alone(model.folder(), kernels::cpu::make_device(1),
                            {.max_length = 150, .max_sequences = 1});
    executor::Rank rank(*alone.model);
    const std::vector<Output> outputs = serve_steered(rank, lengths, max_tokens).outputs;

    model::Options options{.max_length = 150, .max_sequences = 4, .max_step_tokens = 9};
    options.kv_cache_bytes = alone.model->capacity().kv_cache_bytes * 4 / 3;
    const LoadedModel crowded(model.folder(), kernels::cpu::make_device(1), options);
    executor::Rank crowded_rank(*crowded.model);
    const Served preempted = serve_steered(crowded_rank, lengths, max_tokens);
    CHECK(preempted.outputs == outputs);
    CHECK(preempted.statistics.preemptions > 0);

    options = {.max_length = 150, .max_sequences = 4, .max_step_tokens = 50};
    options.draft_tokens = 3;
    options.caches_prefixes = true;
    Speculator speculator(model.folder(), kernels::cpu::make_device(1), options);
    const Served speculated = serve_steered(speculator.rank(), lengths, max_tokens);
    CHECK(speculated.outputs == outputs);
    CHECK(speculated.statistics.accepted_drafts > 0);
  }
}

TEST_CASE("a server steers and scores as transformers does with any ranks or cache") {
  for (const Arguments& flags : {Arguments{"--enable-prefix-caching"},
                                 {"--tensor-parallel-size", "2"},
                                 {"--tensor-parallel-size", "2", "--enable-dp-attention"},
                                 // The prompt that is scored then fills the whole context.
                                 {"--max-model-len", "150", "--speculative-method", "draft_model",
                                  "--draft-model", fixture("tiny-qwen3")}}) {
    INFO(join(flags, " "));
    const EngineServer server(
        fixture("tiny-qwen3"),
        joined({"--max-num-batched-tokens", "64", "--max-num-seqs", "4", "--threads", "1"}, flags));
    for (int round = 0; round < 2; ++round) {
      check_steered_outputs(server);
      check_prompt_scores(server);
    }
  }
}

TEST_CASE("prefill and decode workers steer and score as transformers does") {
  const Environment token = {{job_token_variable, "a secret of this test"}};
  const Arguments flags = {"--max-num-batched-tokens", "64", "--enable-prefix-caching"};
  const EngineServer prefill(fixture("tiny-qwen3"), joined(flags, {"--role", "prefill"}), token);
  const EngineServer decode(fixture("tiny-qwen3"), joined(flags, {"--role", "decode"}), token);
  const EngineServer router(
      EngineServer::Command{{"infersweep-engine", "route", "--port", "0", "--prefill",
                             prefill.url(), "--decode", decode.url()}},
      token);
  for (int round = 0; round < 2; ++round) {
    check_steered_outputs(router);
    check_prompt_scores(router);
  }
}

TEST_CASE("an echo puts the prompt before the output whether whole or streamed") {
  const EngineServer server(fixture("tiny-llama"));  // Its tokenizer adds a first token.
  const std::string fields = R"("prompt":"Zoë is","max_tokens":3,"logprobs":1,"ignore_eos":true)";
  const JsonField plain = choice_for(server, fields);
  const JsonField echoed = choice_for(server, fields + R"(,"echo":true)");
  CHECK(echoed["text"].string() == "Zoë is" + plain["text"].string());
  const std::vector<int> offsets = echoed["logprobs"]["text_offset"].integers(0, 99);
  REQUIRE(offsets.size() ==
          server.json("/tokenize", R"({"prompt":"Zoë is"})")["tokens"].size() + 3);
  CHECK(std::vector(offsets.begin(), offsets.begin() + 3) == std::vector{0, 0, 1});
  CHECK(offsets[offsets.size() - 3] == 6);

  std::string text;
  std::vector<std::string> logprobs;
  for (const JsonField& event :
       server.events(completions,
                     fmt::format(R"({{{},"temperature":0,"echo":true,"stream":true}})", fields))) {
    text += event["choices"].at(0)["text"].string();
    std::ranges::copy(event["choices"].at(0)["logprobs"]["token_logprobs"].plain_items(),
                      std::back_inserter(logprobs));
  }
  CHECK(text == echoed["text"].string());
  CHECK(logprobs == echoed["logprobs"]["token_logprobs"].plain_items());

  const JsonField several =
      server.json(completions, R"({"prompt":["a","b c"],"n":2,"max_tokens":0,"echo":true})");
  CHECK(several["choices"].at(1)["text"].string() == "a");
  CHECK(several["choices"].at(2)["text"].string() == "b c");
  CHECK(several["choices"].at(2)["finish_reason"].string() == "length");
  CHECK(several["usage"]["completion_tokens"].text() == "0");
}

TEST_CASE("a chat has its prompt's scores once for all choices") {
  const JsonField reply =
      EngineServer(fixture("tiny-qwen3"))
          .json(
              "/v1/chat/completions",
              R"({"messages":[{"role":"user","content":"Hi"}],"max_tokens":1,"n":2,"prompt_logprobs":0})");
  CHECK(std::to_string(reply["prompt_logprobs"].size()) == reply["usage"]["prompt_tokens"].text());
  CHECK(reply["prompt_logprobs"].at(1).keys().size() == 1);
}

TEST_CASE("a minimum length holds back the end token and stop strings") {
  const EngineServer server(fixture("tiny-qwen3"));
  const std::string ends = R"("prompt":"a","return_token_ids":true,"logit_bias":{"402":100})";
  CHECK(choice_for(server, ends)["token_ids"].text() == "[402]");
  const JsonField tokens = choice_for(server, ends + R"(,"min_tokens":3)")["token_ids"];
  CHECK(tokens.size() == 4);
  CHECK(tokens.at(3).text() == "402");

  const std::string letter = server.json("/tokenize", R"({"prompt":"x"})")["tokens"].at(0).text();
  const std::string stops =
      fmt::format(R"("prompt":"a","stop":"xx","logit_bias":{{"{}":900}})", letter);
  CHECK(choice_for(server, stops)["text"].string().empty());
  const JsonField late = choice_for(server, stops + R"(,"min_tokens":4)");
  CHECK(late["text"].string() == "xxx");
  CHECK(late["finish_reason"].string() == "stop");
}

TEST_CASE("a checkpoint's presence penalty is a request's default") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  const JsonField sample = expected("tiny-qwen3-steering")["cases"].at(0);
  write_file(model / "generation_config.json", sample["fields"].text());
  CHECK(choice_for(EngineServer(model),
                   fmt::format(R"("prompt":{},"max_tokens":12,"return_token_ids":true)",
                               sample["prompt"].text()))["token_ids"]
            .text() == sample["tokens"].text());
}

TEST_CASE("steering and scoring that cannot be done are refused with the cause") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const auto& [fields, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"("logit_bias":{"411":1})", "logit_bias names token 411"},
           {R"("logit_bias":{"a":1})", "logit_bias must have token ids as its keys, not 'a'"},
           {R"("logit_bias":{"1":"x"})", "logit_bias.1 must be"},
           {R"("presence_penalty":2.5)", "presence_penalty must be"},
           {R"("min_tokens":3,"max_tokens":2)",
            "min_tokens must be at most 2, which is max_tokens"},
           {R"("max_tokens":0)", "max_tokens must be"},
           {R"("prompt_logprobs":21)", "prompt_logprobs must be"},
           {R"("prompt_logprobs":1,"stream":true)", "prompt_logprobs is not supported"}}) {
    const HttpReply reply = server.call(completions, fmt::format(R"({{"prompt":"a",{}}})", fields));
    CHECK(reply.status == 400);
    check_contains(reply.body, cause);
  }
  check_contains(server
                     .call("/v1/chat/completions",
                           R"({"messages":[{"role":"user","content":"a"}],"echo":true})")
                     .body,
                 "echo is not supported");
  const TempFolder folder;
  const fs::path roomy = folder.copy_fixture("tiny-qwen3");
  edit_file(roomy / "config.json", R"("max_position_embeddings": 512)",
            R"("max_position_embeddings": 1024)");
  check_contains(
      EngineServer(roomy)
          .call(completions, fmt::format(R"({{"prompt":[{}],"n":128,"prompt_logprobs":20}})",
                                         join(std::vector<std::string>(800, "1"), ",")))
          .body,
      "more than 2097152 log-probabilities");
  std::vector<int> all(411);
  std::iota(all.begin(), all.end(), 0);
  check_contains(error_of([&] {
                   scheduler::check_generation({.prompt = {1}, .stop_tokens = all, .min_tokens = 1},
                                               {.vocabulary = 411, .max_length = 9});
                 }),
                 "every token is a stop token");
}

}  // namespace
}  // namespace infersweep::testing::engine_steering_test
