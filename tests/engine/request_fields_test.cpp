// Each field of a request is honoured, is without effect, or is refused by name.

#include "support/catch.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::engine_request_fields_test {
namespace {

const std::string completions = "/v1/completions";
const std::string chat = "/v1/chat/completions";

std::string body_for(const std::string& route, std::string_view fields) {
  return fmt::format(
      R"({{{},"max_tokens":6,"seed":1,"return_token_ids":true{}{}}})",
      route == chat ? R"("messages":[{"role":"user","content":"Hi"}])" : R"("prompt":"Hi")",
      fields.empty() ? "" : ",", fields);
}

std::string ids_for(const EngineServer& server, const std::string& route, std::string_view fields) {
  return server.json(route, body_for(route, fields))["choices"].at(0)["token_ids"].text();
}

void check_refused(const HttpReply& reply, std::string_view field) {
  CHECK(reply.status == 400);
  check_contains(reply.body, fmt::format("{} is not supported", field));
}

TEST_CASE("a field that the engine would not honour is refused by name on both routes") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const std::string& route : {completions, chat}) {
    for (const std::string_view field :
         {R"("bad_words":["a"])", R"("allowed_token_ids":[1])", R"("allowed_token_ids":[])",
          R"("structured_outputs":{"choice":["a"]})", R"("guided_json":{})", R"("regex":"a")",
          R"("grammar":"root ::= x")", R"("truncate_prompt_tokens":1)", R"("typical_p":0.5)",
          R"("include_stop_str_in_output":true)", R"("tool_choice":"required")",
          R"("chat_template":"x")", R"("lora_path":"x")", R"("n_predict":1)", R"("best_of":2)",
          R"("tool_choice":{"type":"function","function":{"name":"f"}})", R"("min_new_tokens":2)",
          R"("cache_salt":"x")", R"("a_field_of_next_year":0)"}) {
      INFO(route << " " << field);
      check_refused(server.call(route, body_for(route, field)),
                    field.substr(1, field.find('"', 1) - 1));
    }
    check_refused(server.call(route, body_for(route, R"("stream_options":{"x":1})")),
                  "stream_options.x");
    check_refused(
        server.call(route, body_for(route, R"("response_format":{"type":"json_object"})")),
        "response_format.type");
  }
  check_refused(server.call(completions, body_for(completions, R"("messages":[])")), "messages");
  check_refused(server.call(chat, body_for(chat, R"("chat_template_kwargs":{"tools":[1]})")),
                "chat_template_kwargs.tools");
  check_refused(server.call("/tokenize", R"({"prompt":"a","chat_template":"x"})"), "chat_template");
  check_refused(server.call("/detokenize", R"({"tokens":[1],"skip_special_tokens":true})"),
                "skip_special_tokens");
  for (const auto& [message, field] :
       {std::pair(R"("content":"a","tools":[{}])", "messages[0].tools"),
        {R"("content":"a","prefix":true)", "messages[0].prefix"},
        {R"("content":[{"type":"text","text":"a","image_url":"b"}])", "content[0].image_url"}}) {
    check_refused(
        server.call(chat, fmt::format(R"({{"messages":[{{"role":"assistant",{}}}]}})", message)),
        field);
  }
}

TEST_CASE("what clients send by default leaves the output as it is") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const std::string& route : {completions, chat}) {
    CHECK(ids_for(server, route,
                  R"("repetition_penalty":1.0,"best_of":1,"logprobs":null,"n":1,"echo":false,
                     "frequency_penalty":0.0,"logit_bias":{},"tools":[],"tool_choice":"auto",
                     "bad_words":[],"response_format":{"type":"text"},"guided_json":null,
                     "user":"u","metadata":{"a":1},"request_id":"r","min_tokens":0)") ==
          ids_for(server, route, ""));
  }
  const auto tokens = [&](std::string_view body) {
    return server.json("/tokenize", std::string(body))["tokens"].text();
  };
  CHECK(tokens(R"({"messages":[{"role":"assistant","content":"a","reasoning_content":"r"},
                               {"role":"user","content":"b","type":"text","name":"n"}]})") ==
        tokens(R"({"messages":[{"role":"assistant","content":"a"},
                               {"role":"user","content":"b"}]})"));
}

TEST_CASE("usage in every chunk and an effort of none are honoured") {
  const EngineServer server(fixture("tiny-qwen3"), {"--chat-format", "qwen3"});
  const auto events = server.events(chat, body_for(chat, R"("ignore_eos":true,"stream":true,
                              "stream_options":{"continuous_usage_stats":true})"));
  REQUIRE(events.size() == 6);
  CHECK(events[3]["usage"]["completion_tokens"].text() == "4");

  const auto prompt_tokens = [&](std::string_view fields) {
    return server.json(chat, body_for(chat, fields))["usage"]["prompt_tokens"].text();
  };
  CHECK(prompt_tokens(R"("reasoning_effort":"none")") != prompt_tokens(""));
  CHECK(prompt_tokens(R"("reasoning_effort":"none")") ==
        prompt_tokens(R"("chat_template_kwargs":{"enable_thinking":false})"));
}

TEST_CASE("a sampling field that is out of range is refused by name") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const std::string_view field :
       {R"("repetition_penalty":0)", R"("min_p":1.5)", R"("reasoning_effort":"hihg")"}) {
    const HttpReply reply = server.call(chat, body_for(chat, field));
    CHECK(reply.status == 400);
    check_contains(reply.body, fmt::format("{} must be", field.substr(1, field.find('"', 1) - 1)));
  }
}

TEST_CASE("a checkpoint's sampling defaults are followed, or else refused at the start") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  const EngineServer plain(model);
  for (const auto& [file, fields] :
       {std::pair(R"({"temperature":0.3,"top_k":5,"top_p":0.8})",
                  R"("temperature":0.3,"top_k":5,"top_p":0.8)"),
        {R"({"do_sample":false,"repetition_penalty":1.0})", R"("temperature":0)"},
        {R"({"min_p":0.9,"repetition_penalty":1.5})", R"("min_p":0.9,"repetition_penalty":1.5)"}}) {
    write_file(model / "generation_config.json", file);
    const EngineServer server(model);
    CHECK(ids_for(server, chat, "") == ids_for(plain, chat, fields));
    CHECK(ids_for(server, chat, "") != ids_for(plain, chat, ""));
    CHECK(ids_for(server, chat,
                  R"("temperature":1,"top_k":-1,"top_p":1,"min_p":0,"repetition_penalty":1)") ==
          ids_for(plain, chat, ""));
  }

  fs::remove(model / "generation_config.json");
  edit_file(model / "config.json", R"("vocab_size")", R"("do_sample": false, "vocab_size")");
  CHECK(ids_for(EngineServer(model), chat, "") == ids_for(plain, chat, R"("temperature":0)"));

  write_file(model / "generation_config.json", R"({"no_repeat_ngram_size":2,"top_k":1})");
  const Finished refusal =
      run_to_end({"infersweep-engine", "serve", "--model", model, "--port", "0"});
  CHECK(refusal.code == 1);
  check_contains(refusal.errors, "no_repeat_ngram_size is not supported");
  CHECK_FALSE(ids_for(EngineServer(model, {"--load-format", "dummy"}), completions, "").empty());
  CHECK(ids_for(EngineServer(model, {"--generation-config", "none"}), chat, "") ==
        ids_for(plain, chat, ""));

  write_file(model / "generation_config.json", R"({"max_new_tokens":3})");
  const EngineServer server(model);
  const JsonField reply = server.json(completions, R"({"prompt":"a","ignore_eos":true})");
  CHECK(reply["usage"]["completion_tokens"].text() == "3");
}

}  // namespace
}  // namespace infersweep::testing::engine_request_fields_test
