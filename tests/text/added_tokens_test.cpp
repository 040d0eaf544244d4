#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/engine_server.hpp"
#include "text/tokenizer_files.hpp"

namespace infersweep::testing::text_added_tokens_test {
namespace {

struct Case {
  std::string files;  ///< Their contents by their names, to lie beside tiny-qwen3's tokenizer.json.
  std::vector<text::Token> ids;
  std::string without_special_tokens;
};

const std::string sample = "e<a> <b> <c> <think>";

/// The results are those of AutoTokenizer in transformers 5.27.1.
const std::vector<Case> cases = {
    {R"({"tokenizer_config.json":{"added_tokens_decoder":{"405":{"content":"<a>",)"
     R"("special":true},"406":{"content":"<b>","special":false,"lstrip":true}}}})",
     {68, 405, 406, 364, 66, 29, 220, 403},
     "e<b> <c> <think>"},
    {R"({"tokenizer_config.json":{"additional_special_tokens":["<b>","<a>"],)"
     R"("pad_token":"<c>"}})",
     {68, 407, 220, 406, 220, 405, 220, 403},
     "e   <think>"},
    {R"({"tokenizer_config.json":{"extra_special_tokens":{"z_token":"<b>","a_token":"<a>"},)"
     R"("eos_token":{"__type":"AddedToken","content":"<c>","rstrip":true}}})",
     {68, 407, 220, 406, 220, 405, 403},
     "e  <think>"},
    {R"({"tokenizer_config.json":{"extra_special_tokens":["<c>"],"image_token":"<a>",)"
     R"("unk_token":"e"}})",
     {68, 405, 364, 65, 29, 220, 406, 220, 403},
     " <b>  <think>"},
    {R"({"added_tokens.json":{"<b>":405,"<a>":406},"special_tokens_map.json":)"
     R"({"eos_token":"<a>","pad_token":{"content":"<c>","lstrip":true}}})",
     {68, 406, 220, 405, 407, 220, 403},
     "e <b> <think>"},
    {R"({"special_tokens_map.json":{"additional_special_tokens":["<a>"]}})",
     {68, 405, 364, 65, 29, 364, 66, 29, 220, 403},
     "e <b> <c> <think>"},
    {R"({"tokenizer_config.json":{"added_tokens_decoder":{"409":{"content":"<b>",)"
     R"("special":true}}},"added_tokens.json":{"<a>":405},"special_tokens_map.json":)"
     R"({"pad_token":"<c>"}})",
     {68, 27, 64, 29, 220, 405, 364, 66, 29, 220, 403},
     "e<a>  <c> <think>"},
    {R"({"tokenizer_config.json":{"added_tokens_decoder":{"403":{"content":"<think>",)"
     R"("special":true,"lstrip":true}}}})",
     {68, 27, 64, 29, 364, 65, 29, 364, 66, 29, 403},
     "e<a> <b> <c>"},
    {R"({"tokenizer_config.json":{"added_tokens_decoder":{"405":{"content":"<a>",)"
     R"("special":false}},"eos_token":"<a>","pad_token":"<think>"}})",
     {68, 405, 364, 65, 29, 364, 66, 29, 220, 403},
     "e <b> <c> <think>"},
    {R"({"tokenizer_config.json":{"split_special_tokens":true,"pad_token":"<a>"}})",
     {68, 27, 64, 29, 364, 65, 29, 364, 66, 29, 220, 403},
     "e<a> <b> <c> <think>"}};

TEST_CASE("tokens from the files beside tokenizer.json get the ids that transformers gives") {
  for (const Case& each : cases) {
    INFO(each.files);
    const TempFolder folder;
    const Json files = Json::parse(each.files);
    for (const auto& file : files.items()) {
      write_file(folder / file.key(), file.value().dump());
    }
    text::ModelSource source(folder.path(), "", {}, {});
    const auto tokenizer = text::load_model_tokenizer(
                               source, JsonField::load(fixture("tiny-qwen3") / "tokenizer.json"))
                               .tokenizer;
    std::vector<text::Token> ids = tokenizer->encode(sample, false);
    CHECK(ids == each.ids);
    std::erase_if(ids, [&](text::Token id) { return tokenizer->is_special(id); });
    CHECK(tokenizer->decode(ids) == each.without_special_tokens);
  }
}

TEST_CASE("a server knows added tokens, and refuses only prompts with one that has no row") {
  const TempFolder folder;
  const fs::path model = folder.copy_fixture("tiny-qwen3");
  write_file(model / "added_tokens.json",
             R"({"<a>":405,"<b>":406,"<c>":407,"<d>":408,"<e>":409,"<f>":410,"<g>":411})");
  const EngineServer server(model);
  CHECK(server.json("/tokenize", R"({"prompt":"<f><a>"})")["tokens"].text() == "[410,405]");
  CHECK(server.call("/v1/completions", R"({"prompt":"<f>"})").ok());
  check_contains(server.call("/v1/completions", R"({"prompt":"<g>"})").body, "holds token 411");
}

}  // namespace
}  // namespace infersweep::testing::text_added_tokens_test
