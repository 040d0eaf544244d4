// Real servers of tiny-caller, a model that was trained by heart on a few chats with a tool.

#include "crypto/job_token.hpp"
#include "support/catch.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::engine_tool_calls_test {
namespace {

const std::string chat = "/v1/chat/completions";
const std::string weather = R"(,"tools":[{"type":"function","function":{"name":"weather"}}])";

std::string question(const std::string& fields) {
  return fmt::format(
      R"({{"messages":[{{"role":"user","content":"Weather in Oslo?"}}],"temperature":0{}}})",
      fields);
}

JsonField answer(const EngineServer& server, const std::string& fields) {
  return server.json(chat, question(fields))["choices"].at(0);
}

TEST_CASE("the official openai client calls tools with and without streaming") {
  const EngineServer server(fixture("tiny-caller"));
  const Finished client = run_to_end(
      {test_python(), source_path("tests/references/openai_tools.py"), server.url(), "m"}, {},
      {{"no_proxy", "127.0.0.1"}});
  INFO(client.errors);
  CHECK(client.code == 0);
}

TEST_CASE("a call that is cut short comes back as content") {
  const EngineServer server(fixture("tiny-caller"));
  const int tokens =
      server.json(chat, question(weather))["usage"]["completion_tokens"].int32(9, 99);
  const JsonField choice =
      answer(server, fmt::format(R"({},"max_tokens":{})", weather, tokens - 6));
  CHECK(choice["finish_reason"].string() == "length");
  CHECK_FALSE(choice["message"]["tool_calls"].present());
  CHECK(
      choice["message"]["content"].string().starts_with("\n\n<tool_call>\n{\"name\": \"weather\""));
  CHECK(answer(server, weather + R"(,"stop":"</tool_call>")")["finish_reason"].string() ==
        "tool_calls");
}

TEST_CASE("a router takes replies apart as its workers were told to") {
  const Environment token = {{job_token_variable, "a secret of this test"}};
  for (const std::string parser : {"auto", "none"}) {
    const EngineServer worker(fixture("tiny-caller"),
                              {"--reasoning-parser", parser, "--tool-call-parser", parser}, token);
    const EngineServer router(EngineServer::Command{{"infersweep-engine", "route", "--port", "0",
                                                     "--worker", worker.url()}},
                              token);
    for (const EngineServer* server : {&worker, &router}) {
      const JsonField message = answer(*server, weather)["message"];
      CHECK(message["tool_calls"].size() == (parser == "auto" ? 1 : 0));
      CHECK(message["content"].string_or("").starts_with("<think>I need") == (parser == "none"));
    }
  }
}

TEST_CASE("tools that need constrained decoding or an unknown syntax are refused by name") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const auto& [fields, field] : std::vector<std::pair<std::string, std::string>>{
           {weather, "tools"},
           {weather + R"(,"tool_choice":"required")", "tool_choice"},
           {R"(,"tools":[{"type":"function","function":{"name":"f","strict":true}}])",
            "tools[0].function.strict"}}) {
    const HttpReply reply = server.call(chat, question(fields));
    CHECK(reply.status == 400);
    check_contains(reply.body, field + " is not supported");
  }
}

TEST_CASE("bench counts and times the tokens of reasoning and of calls") {
  const EngineServer server(fixture("tiny-caller"));
  const TempFolder folder;
  for (const std::string& fields : {std::string(), weather}) {
    const JsonField usage = server.json(chat, question(fields))["usage"];
    const std::string tokens = usage["completion_tokens"].text();
    const Finished run = run_to_end(
        {"infersweep", "bench", "--base-url", server.url(), "--model", "m", "--backend",
         "openai-chat", "--dataset-name", "custom", "--dataset-path",
         folder.write("prompts.jsonl",
                      question(fmt::format(R"({},"max_tokens":{})", fields, tokens))),
         "--num-prompts", "1", "--result-dir", folder.path(), "--result-filename", "r.json"});
    INFO(run.errors);
    REQUIRE(run.code == 0);
    const JsonField record = JsonField::load(folder.path() / "r.requests.jsonl");
    CHECK(record["output_tokens"].text() == tokens);
    CHECK(record["token_events"].text() == tokens);
    CHECK_FALSE(record["has_unstreamed_tokens"].boolean());
    CHECK(record["first_answer"].present());
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_tool_calls_test
