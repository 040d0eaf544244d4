#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "support/fixtures.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::testing::text_families_test {
namespace {

const std::string chat = "/v1/chat/completions";

/// The tiny model has rows to spare for Harmony's markers.
fs::path model_with_channels(const TempFolder& folder) {
  fs::path model = folder.copy_fixture("tiny-qwen3");
  Json tokenizer = Json::parse(read_text(model / "tokenizer.json"));
  int id = tokenizer["added_tokens"].back()["id"];
  for (const char* marker : {"<|start|>", "<|channel|>", "<|message|>", "<|end|>"}) {
    tokenizer["added_tokens"].push_back({{"id", ++id}, {"content", marker}, {"special", true}});
  }
  write_file(model / "tokenizer.json", to_text(tokenizer));
  return model;
}

std::string question_with(std::string_view fields) {
  return fmt::format(R"({{"model":"m","messages":[{{"role":"user","content":"Hi"}}],{}}})", fields);
}

TEST_CASE("the large families' tokenizer pipelines give the ids of the tokenizers library") {
  const JsonField file = expected("family-tokens");
  for (const JsonField& family : file["cases"].items()) {
    Json settings = Json::parse(family["settings"].text());
    settings["model"]["vocab"] = Json::parse(file["vocab"].text());
    settings["model"]["merges"] = Json::parse(file["merges"].text());
    const auto tokenizer = text::make_bpe_tokenizer(JsonField::parse(to_text(settings), "family"));
    for (std::size_t index = 0; index < file["texts"].size(); ++index) {
      INFO(family["name"].string() << ": " << file["texts"].at(index).text());
      const std::vector<int> ids = family["ids"].at(index).integers(0, text::max_vocabulary);
      CHECK(tokenizer->encode(file["texts"].at(index).string(), true) == ids);
      CHECK(tokenizer->decode(ids) == family["decoded"].at(index).string());
    }
  }
}

TEST_CASE("a Harmony reply has its reasoning apart, whole or streamed") {
  const TempFolder folder;
  const EngineServer server(model_with_channels(folder), {"--chat-format", "harmony"});
  // So hot that any token may come, the markers too.
  const std::string sampling = R"("temperature":100,"seed":1,"n":32,"ignore_eos":true)";
  const JsonField whole = server.json(chat, question_with(sampling))["choices"];
  const JsonField raw =
      server.json(chat, question_with(sampling + R"(,"skip_special_tokens":false)"))["choices"];
  std::map<int, std::string> streamed;
  for (const JsonField& event :
       server.events(chat, question_with(sampling + R"(,"stream":true)"))) {
    const JsonField choice = event["choices"].at(0);
    streamed[choice["index"].int32(0, 99)] += choice["delta"]["reasoning_content"].string_or("");
  }
  int with_reasoning = 0;
  for (const auto& [index, reasoning] : streamed) {
    const JsonField message = whole.at(index)["message"];
    CHECK(message["reasoning_content"].string_or("") == reasoning);
    CHECK_FALSE(raw.at(index)["message"]["reasoning_content"].present());
    if (reasoning.size() > 30) {
      ++with_reasoning;
      check_contains(raw.at(index)["message"]["content"].string(), "<|message|>");
      CHECK_FALSE(contains(message["content"].string(), reasoning));
    }
  }
  CHECK(with_reasoning > 0);
  check_contains(server.call(chat, question_with(R"("reasoning_effort":"most")")).body,
                 "reasoning_effort must be low, medium or high");
}

TEST_CASE("a request to keep earlier reasoning is refused, not ignored") {
  for (const auto& [format, option] : {std::pair("qwen3.5", R"("preserve_thinking":true)"),
                                       std::pair("glm5.1", R"("clear_thinking":false)")}) {
    const EngineServer server(fixture("tiny-qwen3"), {"--chat-format", format});
    const HttpReply reply =
        server.call(chat, question_with(fmt::format(R"("chat_template_kwargs":{{{}}})", option)));
    CHECK(reply.status == 400);
    check_contains(reply.body, "_thinking is not supported");
  }
}

}  // namespace
}  // namespace infersweep::testing::text_families_test
