// Command lines that were written for `vllm bench serve`, and the fields that they put in requests.

#include "bench_run.hpp"
#include "inferencex/identity.hpp"

namespace infersweep::testing::load_vllm_flags_test {
namespace {

/// Refuses max_tokens with this message, and obeys max_completion_tokens.
ScriptedServer::Script without_max_tokens(const std::string& message) {
  return generating([message](const Exchange& exchange) {
    const JsonField body = exchange.request.json();
    if (contains(exchange.request.body, "max_tokens")) {
      exchange.reply(400, fmt::format(R"({{"error":{{"message":"{}"}}}})", message));
      return;
    }
    const int tokens = body["max_completion_tokens"].int32(1, 1 << 20);
    exchange.start_stream();
    exchange.send_text("#### 4");
    exchange.finish_stream(exchange.request.prompt().size(), tokens);
  });
}

const std::string unsupported = "'max_tokens' is not supported. Use 'max_completion_tokens'.";

TEST_CASE("a chat route that refuses max_tokens gets max_completion_tokens") {
  const ScriptedServer server(without_max_tokens(unsupported));
  const Benched run =
      bench(server.url(),
            fmt::format("--backend openai-chat --num-prompts 50 --num-warmups {}", GENERATE(0, 1)));
  CHECK(run.code == 0);
  CHECK(run.number("total_output_tokens") == 500);
  check_contains(run.errors, "requests had max_completion_tokens, since max_tokens got HTTP 400");
  CHECK(server.requests().size() < 70);
}

TEST_CASE("eval falls back to max_completion_tokens too") {
  const ScriptedServer server(without_max_tokens(unsupported));
  const TempFolder folder;
  const fs::path data = folder.write("test.jsonl", R"({"question":"2+2?","answer":"#### 4"})");
  const Finished run =
      run_to_end({"infersweep", "eval", "--base-url", server.url(), "--model", "m", "--data", data,
                  "--num-fewshot", "0", "--threshold", "1", "--out", folder / "out"});
  INFO(run.output << run.errors);
  CHECK(run.code == 0);
}

TEST_CASE("extra-body can choose max_completion_tokens, and a limit that is too large does not") {
  const ScriptedServer server(
      without_max_tokens("'max_tokens' or 'max_completion_tokens' is too large"));
  CHECK(bench(server.url(), "--backend openai-chat").faults() == "failures");
  CHECK(bench(server.url(), R"(--extra-body {"max_tokens":null})").code == 0);
  const Benched fixed =
      bench(server.url(), R"(--extra-body {"max_tokens":null,"max_completion_tokens":7})");
  CHECK(fixed.number("total_output_tokens") == 28);
  CHECK(fixed.faults() == "short_outputs");
  CHECK(bench(server.url(), R"(--extra-body {"max_tokens":7})").code == 2);
}

TEST_CASE("bench takes a command line of vllm bench serve") {
  std::atomic<int> asked{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    if (exchange.request.path != "/v1/models") {
      generating(answer_well)(exchange);
    } else {
      exchange.reply(++asked == 1 ? 503 : 200, R"({"data":[{"id":"first"},{"id":"second"}]})");
    }
  });
  const TempFolder folder;
  Arguments argv = {"infersweep", "bench", "--base-url", server.url()};
  for (const std::string_view word :
       split("--input-len 20 --output_len=3 --num_prompts 2 --max-concurrency 1 --temperature 0.7 "
             R"(--top-p 0.9 --top-k 40 --extra-body {"top_k":5} --chat-template-kwargs {"a_b":1} )"
             "--ready-check-timeout-sec 60 --skip-tokenizer-init --label mine --save-result",
             ' ')) {
    argv.emplace_back(word);
  }
  const Finished run = run_to_end(argv, folder.path());
  INFO(run.errors);
  REQUIRE(run.code == 0);
  const ReceivedRequest request = server.requests().back();
  CHECK(request.prompt().size() == 20);
  CHECK(request.max_tokens() == 3);
  for (const char* member : {R"("model":"first")", R"("temperature":0.7)", R"("top_p":0.9)",
                             R"("top_k":5)", R"("chat_template_kwargs":{"a_b":1})"}) {
    check_contains(request.body, member);
  }
  check_contains(run.errors, "Saved mine-");
  check_contains(run.errors, "here that takes --ignore-eos");
}

TEST_CASE("vLLM's flags for a file set its order, its lengths and its repeats") {
  const ScriptedServer server(generating(answer_well));
  const TempFolder folder;
  const auto lengths = [&](const char* key, const std::string& records, const std::string& flags) {
    const fs::path file = folder.write("p.jsonl", records);
    return bench(server.url(), flags + " --dataset-path " + file.string()).json()[key].text();
  };
  const std::string own = R"({"prompt":"a","output_tokens":2})";
  const std::string custom = "--dataset-name custom --no-oversample --custom-output-len ";
  CHECK(lengths("output_lens", own, custom + "5") == "[5]");
  CHECK(lengths("output_lens", own, custom + "-1") == "[2]");
  std::string talks;
  for (const char* question : {"a", "a a", "a a a", "a a a a"}) {
    talks += fmt::format(R"({{"conversations":[{{"value":"{}"}},{{"value":"b"}}]}})", question);
  }
  const std::string sharegpt = "--dataset-name sharegpt --output-len 2";
  CHECK(lengths("input_lens", talks, sharegpt) != "[1,2,3,4]");
  CHECK(lengths("input_lens", talks, sharegpt + " --disable-shuffle") == "[1,2,3,4]");
}

TEST_CASE("bench says where vLLM's flags mean something else, or cannot be honoured") {
  const ScriptedServer server(generating(answer_well));
  for (const char* flag : {"--insecure", "--ramp-up-strategy=linear", "--hf-split train"}) {
    const Benched run = bench(server.url(), flag);
    CHECK(run.code == 2);
    check_contains(run.errors, std::string(flag, 10));
    check_contains(run.errors, "cannot honour");
  }
  CHECK(server.requests().empty());
  const Benched spread = bench(server.url(), "--random-range-ratio 0");
  check_contains(spread.errors, "in vllm bench serve it means fixed lengths");
  check_contains(spread.json()["notes"].text(), "vllm bench serve");
  CHECK_FALSE(contains(bench(server.url(), "--random-range-ratio 0.8").errors, "vllm"));
}

TEST_CASE("a temperature is part of a point, unless it is the default") {
  const auto identity_with = [](LoadSettings settings) {
    return results::identity_of(results::point_of(Job{.setup = {.model = "m",
                                                                .precision = "fp8",
                                                                .framework = "vllm",
                                                                .runner = "h200",
                                                                .load = std::move(settings)},
                                                      .scenario = {{8, 8}},
                                                      .concurrency = 1}));
  };
  CHECK(identity_with({{"temperature", {"0.0"}}}) == identity_with({}));
  CHECK(identity_with({{"temperature", {"0.5"}}}) != identity_with({}));
  CHECK(identity_with({{"temperature", {"0.5"}}}) ==
        identity_with({{"extra-body", {R"({"temperature": 0.5})"}}}));
}

}  // namespace
}  // namespace infersweep::testing::load_vllm_flags_test
