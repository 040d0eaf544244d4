#include "text/chat_template.hpp"

#include <nlohmann/json.hpp>

#include "load/model_text.hpp"
#include "real_templates.hpp"

namespace infersweep::testing::text_chat_template_test {
namespace {

using jinja::Value;
using text::ChatTemplate;

Value in_order(const JsonField& file) {
  return Value::from_json(file.document_text(), "the fixture");
}

/// `options` has the other arguments of apply_chat_template. The time is that of the fixtures.
text::ChatRequest request_of(const Value& messages, const Value& options) {
  const Value asks = options["add_generation_prompt"];
  return {.messages = messages.items(),
          .tools = options["tools"].is_present() ? options["tools"] : Value::none(),
          .add_generation_prompt = !asks.is_present() || asks.is_true(),
          .variables = text::read_template_variables(options),
          .now = std::tm{.tm_sec = 7,
                         .tm_min = 6,
                         .tm_hour = 5,
                         .tm_mday = 4,
                         .tm_mon = 2,
                         .tm_year = 126,
                         .tm_wday = 3,
                         .tm_yday = 62}};
}

text::ChatRequest request_of(std::string_view json) {
  const Value request = Value::from_json(json, "the request");
  return request_of(request["messages"], request);
}

load::ModelText text_of(const fs::path& model) {
  return load::read_model_text(model, [](std::string_view) {});
}

TEST_CASE("real chat templates write what they write in transformers, and fail where they fail") {
  const JsonField file = expected("real-templates");
  const Value ordered = in_order(file);
  const jinja::Items requests = ordered["requests"].items();
  REQUIRE(file["cases"].size() > 200);
  for (const JsonField& sample : file["cases"].items()) {
    const std::string source = real_template(sample["file"].string());
    REQUIRE(short_digest(source) == sample["source"].string());
    const ChatTemplate chat = ChatTemplate::from_source(
        source, sample["file"].string(), text::read_template_variables(ordered["tokens"]));
    for (std::size_t index = 0; index < requests.size(); ++index) {
      INFO(sample["file"].string() << " with " << file["requests"].at(index).text());
      const Value& request = requests[index];
      check_prompt([&] { return chat.render(request_of(request["messages"], request)); },
                   sample["prompts"].at(index));
    }
  }
}

TEST_CASE("bundled chat formats give the text of the models' own templates") {
  const Value cases = in_order(expected("chat-formats"))["cases"];
  for (const Value& sample : cases.items()) {
    INFO(sample["format"].text());
    CHECK(ChatTemplate::bundled(sample["format"].text())
              .render(request_of(sample["messages"], sample)) ==
          replace_all(sample["text"].text(), "TODAY", "04 Mar 2026"));
  }
}

TEST_CASE("the large families' chat formats write and refuse what their templates do") {
  const Value file = in_order(expected("family-chat-formats"));
  for (const Value& sample : file["cases"].items()) {
    INFO(sample["format"].text() << " " << sample["conversation"].whole());
    const Value messages = file["conversations"].items().at(sample["conversation"].whole());
    const auto render = [&] {
      return ChatTemplate::bundled(sample["format"].text()).render(request_of(messages, sample));
    };
    if (sample["text"].is_present()) {
      CHECK(render() == replace_all(sample["text"].text(), "TODAY", "2026-03-04"));
    } else {
      check_contains(error_of(render), "this model's chat format");
    }
  }
}

TEST_CASE("bundled formats write tools and reasoning as the models' own do, or refuse tools") {
  const jinja::Items requests = in_order(expected("real-templates"))["requests"].items();
  const auto [format, file, takes_tools] = GENERATE(
      std::tuple("chatml", "qwen3_instruct_2507.jinja", true),
      std::tuple("qwen3", "qwen3.jinja", true),
      std::tuple("qwen3-thinking", "qwen3_thinking_2507.jinja", true),
      std::tuple("qwen3.5", "qwen3_5_think.jinja", false), std::tuple("glm5", "glm5.jinja", false),
      std::tuple("glm5.1", "glm5_1.jinja", false), std::tuple("harmony", "gptoss.jinja", false));
  const ChatTemplate bundled = ChatTemplate::bundled(format);
  const ChatTemplate own = ChatTemplate::from_source(real_template(file), file, {});
  int compared = 0;
  for (const Value& each : requests) {
    const text::ChatRequest request = request_of(each["messages"], each);
    const bool has_tools = request.tools.is_present();
    INFO(format);
    if (has_tools && !takes_tools) {
      check_contains(error_of([&] { return bundled.render(request); }), "cannot write tools");
    } else if (has_tools || request.messages.back()["reasoning_content"].is_present()) {
      CHECK(bundled.render(request) == own.render(request));
      ++compared;
    }
  }
  CHECK(compared > 0);
}

TEST_CASE("a model's template comes from the file that transformers would take it from") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-llama");
  const auto prompts = [&] {
    const ChatTemplate chat = text_of(model).chat_template.value();
    return chat.render(request_of(R"({"messages":[]})")) + ", " +
           chat.render(request_of(R"({"messages":[],"tools":[{}]})"));
  };
  CHECK(text_of(model).is_base_model);
  write_file(model / "chat_template.json", R"({"chat_template":"processor's"})");
  CHECK(prompts() == "processor's, processor's");
  write_file(model / "tokenizer_config.json", R"({"chat_template":"single"})");
  CHECK(prompts() == "single, single");
  write_file(model / "tokenizer_config.json", R"({"chat_template":[
      {"name":"rag","template":"{% unused %}"}, {"name":"tool_use","template":"listed tools"},
      {"name":"default","template":"listed"}]})");
  CHECK(prompts() == "listed, listed tools");
  write_file(model / "chat_template.jinja", "file\n");
  CHECK(prompts() == "file, file");
  fs::create_directory(model / "additional_chat_templates");
  write_file(model / "additional_chat_templates/tool_use.jinja", "file for tools");
  CHECK(prompts() == "file, file for tools");
  fs::remove(model / "chat_template.jinja");
  check_contains(error_of(prompts), "only for requests with tools");
  write_file(model / "chat_template.jinja", "");
  CHECK_FALSE(text_of(model).is_base_model);
  check_contains(text_of(model).why_no_template, "chat_template.jinja is empty");
}

TEST_CASE("a template gets the model's named tokens, which a request's variables override") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-llama");
  write_file(model / "chat_template.jinja",
             "{{ [bos_token, eos_token, image_token, pad_token is defined, documents] }}");
  write_file(model / "tokenizer_config.json", R"({"bos_token":{"content":"<b>"},"eos_token":"<x>",
      "pad_token":null,"add_bos_token":true,"extra_special_tokens":{"image_token":"<i>"}})");
  write_file(model / "special_tokens_map.json", R"({"eos_token":"<e>"})");
  const ChatTemplate chat = text_of(model).chat_template.value();
  CHECK(chat.render(request_of(R"({"messages":[]})")) == "['<b>', '<e>', '<i>', False, None]");
  CHECK(chat.render(request_of(R"({"messages":[],"bos_token":""})")).starts_with("['', '<e>'"));
}

TEST_CASE("a chat gets the ids of transformers from each family's SentencePiece tokenizer") {
  const JsonField pieces = expected("sentencepiece-tokens");
  Json tokenizer = from_text(pieces["tokenizer"].text());
  tokenizer.update(from_text(pieces["cases"].at(0)["changes"].text()));
  const TempFolder folder;
  folder.write("tokenizer.json", to_text(tokenizer));
  const JsonField file = expected("chat-tokens");
  for (const JsonField& sample : file["cases"].items()) {
    INFO(sample.text());
    for (const std::string& name : sample["files"].keys()) {
      folder.write(name, sample["files"][name].text());
    }
    const load::ModelText model = text_of(folder.path());
    const std::string prompt =
        model.chat_template.value().render({.messages = in_order(file)["messages"].items()});
    CHECK(model.tokenizer->encode(prompt, false) == sample["ids"].integers(0, 9999));
  }
}

TEST_CASE("the byte-level classes of GPT-2 and Qwen take add_prefix_space from their config") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-llama");
  const auto ids_of = [&](const char* text) {
    return text_of(model).tokenizer->encode(text, false);
  };
  const auto plain = ids_of("the");
  const auto spaced = ids_of(" the");
  REQUIRE(plain != spaced);
  for (const std::string type : {"GPT2Tokenizer", "Qwen2TokenizerFast", "TokenizersBackend"}) {
    for (const bool adds_space : {false, true}) {
      write_file(model / "tokenizer_config.json",
                 to_text({{"tokenizer_class", type}, {"add_prefix_space", adds_space}}));
      CHECK(ids_of("the") == (adds_space && type != "TokenizersBackend" ? spaced : plain));
    }
  }
  write_file(model / "tokenizer_config.json",
             R"({"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": true})");
  CHECK(text_of(model).tokenizer->decode(ids_of("a1234")) == " a1234");
}

TEST_CASE("a tokenizer in a format that is not supported is named") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-llama");
  fs::rename(model / "tokenizer.json", model / "tiktoken.model");
  check_contains(text_of(model).why_no_tokenizer, "its tiktoken.model is not supported");
}

// The texts are what the encoder that SGLang 0.5.16 ships for the model has written.
TEST_CASE("Kimi-K3 is known by its config, and its prompts are those of its encoder") {
  text::ModelSource model(fixture("tiny-kimi-k3"), "", {}, {});
  const std::optional<ChatTemplate> own = ChatTemplate::of_model(model);
  REQUIRE(own);
  const Value file = Value::from_json(read_text(fixture("kimi-k3-prompts.json")), "the prompts");
  REQUIRE(file["cases"].items().size() == 7);
  for (const Value& sample : file["cases"].items()) {
    CHECK(own->render(request_of(sample["messages"], sample)) == sample["text"].text());
  }

  const auto render_with = [&](const char* setting) {
    return own->render(request_of(
        fmt::format(R"({{"messages": [{{"role": "user", "content": "Hi"}}], {}}})", setting)));
  };
  CHECK(render_with(R"("enable_thinking": false)") == render_with(R"("thinking": false)"));
  CHECK(render_with(R"("reasoning_effort": "none")") == render_with(R"("thinking": false)"));
  CHECK(render_with(R"("reasoning_effort": "low")") == render_with(R"("thinking_effort": "low")"));
  check_contains(error_of([&] { render_with(R"("reasoning_effort": "medium")"); }),
                 "low, high or max");
}

TEST_CASE("DeepSeek-V4 is known by its config, and its prompts are those of its encoder") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  fs::remove(model / "tokenizer_config.json");
  CHECK(text_of(model).is_base_model);
  edit_file(model / "config.json", R"("qwen3")", R"("deepseek_v4")");
  const load::ModelText text = text_of(model);
  CHECK_FALSE(text.is_base_model);
  REQUIRE(text.chat_template);

  const auto render = [&](const std::vector<std::pair<std::string, std::string>>& turns,
                          Json request) {
    for (const auto& [role, content] : turns) {
      request["messages"].push_back({{"role", role}, {"content", content}});
    }
    return text.chat_template->render(request_of(to_text(request)));
  };
  const std::string start = "<｜begin▁of▁sentence｜>";
  CHECK(render({{"user", "Q"}}, {}) == start + "<｜User｜>Q<｜Assistant｜></think>");
  CHECK(render({{"user", "a"}, {"user", "b"}}, {{"enable_thinking", false}}) ==
        start + "<｜User｜>a\n\nb<｜Assistant｜></think>");
  CHECK(render({{"system", "S"}, {"user", "Q"}, {"assistant", "R"}, {"user", " Q2 "}},
               {{"enable_thinking", true}}) ==
        start +
            "S<｜User｜>Q<｜Assistant｜></think>R<｜end▁of▁sentence｜><｜User｜> Q2 "
            "<｜Assistant｜><think>");
}

}  // namespace
}  // namespace infersweep::testing::text_chat_template_test
