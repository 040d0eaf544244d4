#include <nlohmann/json.hpp>

#include "real_templates.hpp"
#include "server/chat_prompt.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::text_chat_requests_test {
namespace {

const std::string chat = "/v1/chat/completions";

std::string question_with(std::string_view fields) {
  return fmt::format(R"({{"max_tokens":1,"messages":[{{"role":"user","content":"Hi"}}]{}}})",
                     fields);
}

std::string prompt_of(const EngineServer& server, const std::string& body) {
  const std::string tokens = server.json("/tokenize", body)["tokens"].text();
  return server.json("/detokenize", fmt::format(R"({{"tokens":{}}})", tokens))["prompt"].string();
}

void check_bad_request(const HttpReply& reply, std::string_view problem) {
  CHECK(reply.status == 400);
  check_contains(reply.body, problem);
}

TEST_CASE("a chat request becomes vLLM's prompt, with real templates and DeepSeek's encoders") {
  const JsonField file = expected("vllm-chat-prompts");
  const Json ordered = from_text(file.document_text());
  std::vector<JsonField> bodies;
  for (const Json& options : ordered["options"]) {
    for (Json body : ordered["conversations"]) {
      body.update(options);
      bodies.push_back(JsonField::parse(to_text(body), "the request"));
    }
  }
  const jinja::Variables tokens = {{"bos_token", jinja::Value::string("<s>")},
                                   {"eos_token", jinja::Value::string("</s>")}};
  server::TextInterface text{.tokenizer = text::make_bpe_tokenizer(
                                 JsonField::load(fixture("tiny-llama") / "tokenizer.json"))};
  REQUIRE(file["cases"].size() > 40);
  for (const JsonField& sample : file["cases"].items()) {
    const std::string name = sample["format"].or_else(sample["file"]).string();
    text.chat_template = sample["format"].present()
                             ? text::ChatTemplate::bundled(name)
                             : text::ChatTemplate::from_source(real_template(name), name, tokens);
    for (std::size_t index = 0; index < sample["prompts"].size(); ++index) {
      const JsonField& body = bodies.at(index);
      INFO(name << " with " << body.document_text());
      check_prompt([&] { return text.tokenizer->decode(server::read_chat_prompt(body, text)); },
                   sample["prompts"].at(index));
    }
  }
}

TEST_CASE("the server runs the model's template as it is written, or the one that it is given") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  write_file(
      model / "chat_template.jinja",
      "<|im_start|>{{ messages[0].content }} {{ style }} {{ tools[0].function.parameters }}");
  const std::string body = question_with(R"(,"chat_template_kwargs":{"style":{"z":1,"a":2}},
      "tools":[{"type":"function","function":{"name":"f","parameters":{"y":[],"b":null}}}])");
  CHECK(prompt_of(EngineServer(model), body) ==
        "<|im_start|>Hi {'z': 1, 'a': 2} {'y': [], 'b': None}");

  const std::string given = "{{ style.z }}" + std::string(5000, '.');
  for (const std::string& value : {folder.write("given.jinja", given).string(), given}) {
    CHECK(prompt_of(EngineServer(model, {"--chat-template", value}), body) ==
          "1" + std::string(5000, '.'));
  }
}

TEST_CASE("a template that raises, recurses or loops gives a 400 with its line") {
  const EngineServer server(fixture("tiny-qwen3"), {"--chat-template", R"(Hi
      {{ raise_exception('Not so.') if raises }}
      {% macro again() %}{{ again() }}{% endmacro %}{{ again() if recurses }}
      {% for a in range(99999 if loops else 0) %}{{ range(99999) and '' }}{% endfor %})"});
  for (const auto& [variable, problem] : {std::pair("raises", "--chat-template, line 2: Not so."),
                                          {"recurses", "line 3: the template recurses more than"},
                                          {"loops", "line 4: the template takes more than"}}) {
    const std::string fields = fmt::format(R"(,"chat_template_kwargs":{{"{}":true}})", variable);
    check_bad_request(server.call(chat, question_with(fields)), problem);
  }
  CHECK(server.call(chat, question_with("")).status == 200);
}

TEST_CASE("a model's template that cannot be parsed leaves the other routes working") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  write_file(model / "chat_template.jinja", "\n{% include 'other' %}");
  const EngineServer server(model);
  check_bad_request(server.call(chat, question_with("")),
                    "chat_template.jinja, line 2: the tag 'include' is not supported");
  CHECK(server.call("/v1/completions", R"({"prompt":"a","max_tokens":1})").status == 200);
}

TEST_CASE("a --chat-template that is missing or malformed stops the server at its start") {
  for (const auto& [flags, problem] :
       {std::pair(Arguments{"--chat-template", "no-such.jinja"}, "no file 'no-such.jinja'"),
        {{"--chat-template", "\n{{ a b }}"}, "--chat-template, line 2: expected '}}', not 'b'"},
        {{"--chat-template", "{{ a }}", "--chat-format", "qwen3"}, "excludes"}}) {
    Arguments arguments = {"infersweep-engine",           "serve", "--port", "0", "--model",
                           fixture("tiny-qwen3").string()};
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    const Finished run = run_to_end(arguments);
    CHECK(run.code != 0);
    check_contains(run.errors, problem);
  }
}

TEST_CASE("malformed tools and tool calls are refused by their place in the request") {
  const EngineServer server(fixture("tiny-qwen3"));
  for (const auto& [tool, problem] :
       {std::pair(R"({"type":"web_search"})", "tools[0].type must be"),
        {R"({"function":{}})", "tools[0].function.name"},
        {R"({"function":{"name":"f","parameters":[]}})", "parameters must be an object"},
        {"1", "tools[0] must be an object"}}) {
    check_bad_request(server.call(chat, question_with(fmt::format(R"(,"tools":[{}])", tool))),
                      problem);
  }
  for (const auto& [message, problem] :
       {std::pair(R"("role":"assistant","tool_calls":[{}])", "tool_calls[0].function.name"),
        {R"("role":"assistant","tool_calls":[{"function":{"name":"f","arguments":"{"}}])",
         "tool_calls[0].function.arguments is not valid JSON"},
        {R"("role":"user","content":"a","tool_calls":[{}])", "tool_calls is not supported"},
        {R"("role":"tool","content":"a","tool_call_id":1)", "messages[0].tool_call_id"}}) {
    check_bad_request(server.call(chat, fmt::format(R"({{"messages":[{{{}}}]}})", message)),
                      problem);
  }
}

}  // namespace
}  // namespace infersweep::testing::text_chat_requests_test
