#include <set>

#include <nlohmann/json.hpp>

#include "bench_run.hpp"
#include "support/engine_server.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::testing::load_prompts_test {
namespace {

/// Reports as cached the longest opening that a prompt shares with an earlier one.
ScriptedServer::Script remembering() {
  auto seen = std::make_shared<std::pair<std::mutex, std::vector<std::vector<std::string>>>>();
  return generating([seen](const Exchange& exchange) {
    const std::vector<std::string> prompt = exchange.request.prompt();
    std::ptrdiff_t cached = 0;
    {
      const std::lock_guard lock(seen->first);
      for (const auto& earlier : seen->second) {
        cached = std::max(cached, std::ranges::mismatch(prompt, earlier).in1 - prompt.begin());
      }
      seen->second.push_back(prompt);
    }
    exchange.start_stream();
    exchange.send_text();
    exchange.finish_stream(
        prompt.size(), exchange.request.max_tokens(),
        fmt::format(R"(,"prompt_tokens_details":{{"cached_tokens":{}}})", cached));
  });
}

std::vector<ReceivedRequest> generations(const ScriptedServer& server) {
  std::vector<ReceivedRequest> requests = server.requests();
  std::erase_if(requests,
                [](const auto& request) { return !contains(request.path, "completions"); });
  return requests;
}

TEST_CASE("no point or repeat finds its prompts in a cache") {
  const ScriptedServer server(remembering());
  for (const int concurrency : {1, 2, 4, 1, 2, 4}) {
    CHECK(bench(server.url(), fmt::format("--max-concurrency {} --num-warmups 2", concurrency))
              .code == 0);
  }
  const Benched first = bench(server.url(), "--seed 5");
  CHECK(first.code == 0);
  CHECK(bench(server.url(), "--seed 5 --max-concurrency 2").code == 0);
  CHECK(bench(server.url(), "--seed 5").faults() == "cache_hits");
  CHECK(bench(server.url(), "--prompt-seed " + first.json()["prompt_seed"].text())
            .number("cached_input_tokens") == 400);
}

TEST_CASE("a shared prefix may be cached") {
  const ScriptedServer server(remembering());
  const Benched run = bench(
      server.url(), "--random-prefix-len 50 --random-prefix-count 2 --num-prompts 6 --seed 1");
  CHECK(run.code == 0);
  CHECK(run.number("total_input_tokens") == 6 * 150);
  CHECK(run.number("cached_input_tokens") == 4 * 50);
}

TEST_CASE("even the shortest prompts all differ or are refused") {
  const ScriptedServer server(answer_well);
  const std::string flags = "--random-input-len 1 --tokenizer " + fixture("tiny-qwen3").string();
  CHECK(bench(server.url(), flags + " --num-prompts 300 --num-warmups 50").code == 0);
  std::set<std::vector<std::string>> prompts;
  for (const ReceivedRequest& request : server.requests()) {
    prompts.insert(request.prompt());
  }
  CHECK(prompts.size() == 350);
  check_contains(bench(server.url(), flags + " --num-prompts 999").errors, "not enough different");
}

TEST_CASE("random prompts have their exact length on a real server in every form") {
  const EngineServer server(fixture("tiny-qwen3"));
  const std::string here = " --tokenizer " + fixture("tiny-qwen3").string();
  for (const std::string& flags : std::vector<std::string>{
           here, "--prompt-form text" + here, "--use-chat-template" + here,
           "--use-chat-template --prompt-form text" + here, "--backend openai-chat" + here,
           "--dsv4" + here,
           "--random-prefix-len 20 --random-input-len 80 --backend openai-chat" + here,
           // These must learn from the server that their ids are too high, or what a word is.
           "", "--backend openai-chat"}) {
    INFO(flags);
    const Benched run = bench(server.url(), trim(flags));
    CHECK(run.code == 0);
    CHECK(run.json()["input_lens"].text() == "[100,100,100,100]");
  }
}

TEST_CASE("text prompts have their exact length under a SentencePiece-style tokenizer") {
  const JsonField file = expected("sentencepiece-tokens");
  Json settings = Json::parse(file["tokenizer"].text());
  settings.merge_patch(Json::parse(file["cases"].at(GENERATE(0, 1, 2))["changes"].text()));
  const TempFolder folder;
  const fs::path path = folder.write("t.json", to_text(settings));
  const ScriptedServer server(answer_well);
  bench(server.url(), "--prompt-form text --tokenizer " + path.string());
  REQUIRE(server.requests().size() == 4);
  const auto tokenizer = text::make_bpe_tokenizer(JsonField::load(path));
  for (const ReceivedRequest& request : server.requests()) {
    CHECK(tokenizer->encode(request.json()["prompt"].string(), true).size() == 100);
  }
}

TEST_CASE("the model's own template is run here, with its variables") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  write_file(model / "chat_template.jinja", "[{{ mood }}] {{ messages[0].content }}\n[/INST]");
  const ScriptedServer server(generating(answer_well));
  const std::string flags =
      R"(--use-chat-template --prompt-form text --chat-template-kwargs {"mood":"calm"} )";
  bench(server.url(), flags + "--tokenizer " + model.string());
  REQUIRE_FALSE(generations(server).empty());
  const std::string prompt = generations(server).back().json()["prompt"].string();
  CHECK(prompt.starts_with("[calm] "));
  CHECK(prompt.ends_with("\n[/INST]"));
}

TEST_CASE("a template that cannot be run here comes from the server or is refused") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  const auto [source, reason] =
      GENERATE(std::pair("{% include 'other' %}", "line 1: the tag 'include' is not supported"),
               std::pair("\n{{ raise_exception('No.') }}", "line 2: No."));
  write_file(model / "chat_template.jinja", source);
  const std::string flags = "--use-chat-template --tokenizer " + model.string();
  std::atomic<bool> tokenizes{false};
  const ScriptedServer server([&](const Exchange& exchange) {
    if (exchange.request.path == "/tokenize" && tokenizes) {
      const std::size_t words = exchange.request.prompt().size();
      exchange.reply(200,
                     fmt::format(R"({{"tokens":[7001,7002,{},7003]}})", words == 1 ? "1" : "2,3"));
    } else {
      generating(answer_well)(exchange);
    }
  });
  const Benched refused = bench(server.url(), flags);
  CHECK(refused.code == 1);
  check_contains(refused.errors, "cannot apply the chat template");
  check_contains(refused.errors, reason);
  CHECK(generations(server).empty());

  tokenizes = true;
  CHECK(bench(server.url(), flags).code == 0);
  const std::vector<std::string> prompt = generations(server).at(0).prompt();
  REQUIRE(prompt.size() == 100);
  CHECK(prompt[0] + " " + prompt[1] + " " + prompt[99] == "7001 7002 7003");
}

// The two ends are what InferenceX's encoder has written around a question.
TEST_CASE("dsv4 wraps prompts as DeepSeek-V4's encoder does when it thinks") {
  const std::string form = GENERATE("ids", "text");
  const fs::path model = fixture("tiny-qwen3");
  const ScriptedServer server(answer_well);
  bench(server.url(), fmt::format("--dsv4 --prompt-form {} --tokenizer {}", form, model.string()));
  REQUIRE(generations(server).size() == 4);
  const auto tokenizer = text::make_bpe_tokenizer(JsonField::load(model / "tokenizer.json"));
  for (const ReceivedRequest& request : generations(server)) {
    const JsonField sent = request.json()["prompt"];
    std::string prompt = form == "text" ? sent.string() : "";
    for (const int token : form == "ids" ? sent.integers(0, 1 << 20) : std::vector<int>()) {
      prompt += tokenizer->bytes_of(token);
    }
    CHECK_THAT(prompt, Catch::StartsWith("<｜begin▁of▁sentence｜><｜User｜>"));
    CHECK_THAT(prompt, Catch::EndsWith("<｜Assistant｜><think>"));
  }
}

TEST_CASE("a server that refuses token ids gets text") {
  const ScriptedServer server(generating([](const Exchange& exchange) {
    exchange.request.json()["prompt"].is_array() ? exchange.reply(422, R"({"error":"no lists"})")
                                                 : exchange.stream_completion();
  }));
  const Benched run = bench(server.url(), "--num-prompts 100");
  CHECK(run.code == 0);
  CHECK(run.number("total_input_tokens") == 100 * 100);
  check_contains(run.errors, "prompts went as text, since token ids got HTTP 422: no lists");
  CHECK(generations(server).size() < 110);
  CHECK(bench(server.url(), "--prompt-form ids").faults() == "failures");
}

TEST_CASE("an internal error leads to text only if it names the prompt") {
  const bool names_prompt = GENERATE(true, false);
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    if (!exchange.request.json()["prompt"].is_array()) {
      exchange.stream_completion();
      return;
    }
    exchange.reply(500,
                   names_prompt ? R"({"error":"Unmapped prompt format"})" : R"({"error":"oops"})");
  }));
  CHECK(bench(server.url()).faults() == (names_prompt ? "" : "failures"));
}

TEST_CASE("the user's own prompts are sent as they are") {
  const TempFolder folder;
  const fs::path file = folder.write(
      "p.jsonl",
      "\xEF\xBB\xBF{\"prompt\": \"one \\\"two\\\" {three}\", \"output_tokens\": 3}\r\n\r\n"
      "{\"prompt\": [5, 6]}\r\n{\"prompt\": \"one \\\"two\\\" four five six seven eight nine "
      "ten\"}");
  const ScriptedServer server(remembering());
  const std::string flags = "--dataset-name custom --dataset-path " + file.string();
  const Benched run = bench(server.url(), flags + " --num-prompts 3");
  CHECK(run.code == 0);
  CHECK(run.json()["output_lens"].text() == "[3,10,10]");
  const std::vector<ReceivedRequest> requests = generations(server);
  CHECK(requests.at(0).json()["prompt"].string() == "one \"two\" {three}");
  CHECK(requests.at(1).json()["prompt"].text() == "[5,6]");

  const Benched again = bench(server.url(), flags + " --num-prompts 6");
  check_contains(again.errors, "only 3 prompts for 6 requests");
  CHECK(again.faults() == "cache_hits");
}

TEST_CASE("ShareGPT gives its questions and the lengths of its answers") {
  const TempFolder folder;
  const fs::path file = folder.write("s.json", R"([
    {"conversations": [{"from": "system", "value": "Be kind."}, {"from": "human", "value": "Why?"},
                       {"from": "gpt", "value": " the the the"}]},
    {"conversations": [{"from": "human", "value": "Unanswered"}]}
  ])");
  const std::string flags =
      "--dataset-name sharegpt --backend openai-chat --dataset-path " + file.string();
  const EngineServer server(fixture("tiny-qwen3"));
  const Benched run = bench(server.url(), flags + " --num-warmups 1");
  CHECK(run.code == 0);
  CHECK(run.json()["output_lens"].text() == "[3,3,3,3]");
  CHECK(run.number("requested_input_tokens") == run.number("total_input_tokens"));
  check_contains(run.errors, "unanswered: 1 record");

  const ScriptedServer mute(generating(answer_well));
  check_contains(bench(mute.url(), flags).errors, "set sharegpt-output-len");
  CHECK(bench(mute.url(), flags + " --sharegpt-output-len 7").number("total_output_tokens") == 28);
  CHECK(generations(mute).at(0).json()["messages"].text() ==
        R"([{"content":"Why?","role":"user"}])");
}

TEST_CASE("a mistake in a file of prompts is named by its line") {
  const ScriptedServer server(answer_well);
  const TempFolder folder;
  const auto error_for = [&](std::string_view text) {
    const Benched run =
        bench(server.url(), "--num-warmups 1 --dataset-name custom --dataset-path " +
                                folder.write("p.jsonl", text).string());
    CHECK(run.code == 1);
    return run.errors;
  };
  const std::string good = "{\"prompt\": \"a\"}\n";
  check_contains(error_for(good + "{\"prompt\": \"b"), "p.jsonl:2: the JSON breaks off");
  check_contains(error_for(good + "\nplain text"), "p.jsonl:3: expected a JSON object");
  check_contains(error_for(good + R"({"promt": "b"})"), "p.jsonl:2");
  check_contains(error_for(R"({"prompt": "a", "output_tokens": 0})"), "output_tokens");
  check_contains(error_for(" \n"), "holds no JSON object");
  check_contains(error_for(good + R"({"prompt" "b"})"), "p.jsonl:2: not a valid JSON object");
  CHECK(server.requests().empty());
}

}  // namespace
}  // namespace infersweep::testing::load_prompts_test
