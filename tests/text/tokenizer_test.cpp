#include "text/tokenizer.hpp"

#include <nlohmann/json.hpp>

#include "platform/clock.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::text_tokenizer_test {
namespace {

void check_tokens(const fs::path& model, const std::string& name) {
  const auto tokenizer = text::make_bpe_tokenizer(JsonField::load(model / "tokenizer.json"));
  for (const JsonField& sample : expected(name + "-tokens")["cases"].items()) {
    INFO(name << ": " << sample["text"].text());
    const std::vector<int> ids = sample["ids"].integers(0, text::max_vocabulary);
    CHECK(tokenizer->encode(sample["text"].string(), true) == ids);
    CHECK(tokenizer->decode(ids) == sample["decoded"].string());
  }
}

TEST_CASE("tiny tokenizers give the ids of the tokenizers library") {
  check_tokens(fixture("tiny-llama"), "tiny-llama");
  check_tokens(fixture("tiny-qwen3"), "tiny-qwen3");
}

TEST_CASE("SmolLM2's tokenizer gives the ids of the tokenizers library") {
  if (const auto model = real_model()) {
    check_tokens(*model, "smollm2");
  }
}

TEST_CASE("SentencePiece-style tokenizers give the ids of the tokenizers library") {
  const JsonField file = expected("sentencepiece-tokens");
  for (const JsonField& variant : file["cases"].items()) {
    Json settings = Json::parse(file["tokenizer"].text());
    settings.merge_patch(Json::parse(variant["changes"].text()));
    const auto tokenizer = text::make_bpe_tokenizer(JsonField::parse(to_text(settings), "variant"));
    for (std::size_t index = 0; index < file["texts"].size(); ++index) {
      INFO(variant["name"].string() << ": " << file["texts"].at(index).text());
      const std::vector<int> ids = variant["ids"].at(index).integers(0, text::max_vocabulary);
      CHECK(tokenizer->encode(file["texts"].at(index).string(), true) == ids);
      CHECK(tokenizer->decode(std::span(ids).subspan(1)) == variant["decoded"].at(index).string());
    }
  }
}

TEST_CASE("a tokenizer of another kind is refused by name") {
  const std::string file = read_text(fixture("tiny-qwen3") / "tokenizer.json");
  const auto error_with = [&](std::string_view from, std::string_view to) {
    return error_of([&] {
      text::make_bpe_tokenizer(JsonField::parse(replace_all(file, from, to), "tokenizer.json"));
    });
  };
  check_contains(error_with(R"("type":"BPE")", R"("type":"Unigram")"), "Unigram");
  check_contains(error_with(R"("type":"NFC")", R"("type":"Lowercase")"), "Lowercase");
}

TEST_CASE("a pile of combining marks is refused before it is sorted") {
  const auto tokenizer =
      text::make_bpe_tokenizer(JsonField::load(fixture("tiny-qwen3") / "tokenizer.json"));
  // The second is one character that is taken apart into two marks.
  const std::string pair = GENERATE("\u0301\u0316", "\u0f73");
  std::string pile = "a";
  for (int count = 0; count < 256; ++count) {
    pile += pair;
  }
  CHECK_NOTHROW(tokenizer->encode(pile + pile, false));
  check_contains(error_of([&] { static_cast<void>(tokenizer->encode(pile + pair, false)); }),
                 "more than 512 combining marks");
}

}  // namespace
}  // namespace infersweep::testing::text_tokenizer_test
