// Input that starts with a brace is a tokenizer.json. Any other is text, for sound tokenizers.

#include <algorithm>

#include "core/utf8.hpp"
#include "fuzz/target.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::fuzz {
namespace {

constexpr const char* sample =
    "ab <s>It's  12 caf\u00e9s,\te\u0301\n\n\u4e16 \U0001F600<|im_end|> ";

const std::string spaced_tokenizer = R"({
  "added_tokens": [{"id": 0, "content": "<s>", "special": true, "lstrip": true, "rstrip": true},
                   {"id": 7, "content": "12", "single_word": true, "normalized": true}],
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"},
      {"type": "Prepend", "prepend": "a"},
      {"type": "Replace", "pattern": {"String": ","}, "content": "b"}]},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"},
      {"type": "Split", "pattern": {"Regex": "\\s+"}, "behavior": "MergedWithNext"},
      {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first"}]},
  "post_processor": {"type": "TemplateProcessing",
      "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
      "special_tokens": {"<s>": {"ids": [0]}}},
  "decoder": {"type": "Metaspace"},
  "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true,
      "vocab": {"<s>": 0, "<unk>": 1, "a": 2, "b": 3, "ab": 4, "\u2581": 5, "\u2581ab": 6},
      "merges": ["a b", ["\u2581", "ab"]]}})";

std::unique_ptr<text::Tokenizer> tokenizer_of(std::string_view file) {
  return text::make_bpe_tokenizer(JsonField::parse(file, "tokenizer.json"));
}

std::string there_and_back(const text::Tokenizer& tokenizer, std::string_view words) {
  const std::vector<text::Token> tokens = tokenizer.encode(words, true);
  expect(std::ranges::all_of(
             tokens, [&](text::Token token) { return token >= 0 && token < tokenizer.size(); }),
         "every token is in the vocabulary");
  std::string decoded = tokenizer.decode(tokens);
  expect(is_valid_utf8(decoded), "decoded text is UTF-8");
  return decoded;
}

void take_tokenizer(std::string_view input) {
  if (input.starts_with('{')) {
    there_and_back(*tokenizer_of(input), sample);
    return;
  }
  static const auto plain = tokenizer_of(source_file("tests/fixtures/tiny-llama/tokenizer.json"));
  static const auto normalising =
      tokenizer_of(source_file("tests/fixtures/tiny-qwen3/tokenizer.json"));
  static const auto spaced = tokenizer_of(spaced_tokenizer);
  static const auto numerals = text::make_numeral_tokenizer(100, "");
  expect(there_and_back(*plain, input).ends_with(input), "bytes come back as they were");
  for (const text::Tokenizer* other : {numerals.get(), normalising.get(), spaced.get()}) {
    there_and_back(*other, input);
  }
}

std::vector<std::string> tokenizer_seeds() {
  return {sample, spaced_tokenizer, source_file("tests/fixtures/tiny-qwen3/tokenizer.json")};
}

}  // namespace

Target tokenizer_target() {
  return {"tokenizer", take_tokenizer, tokenizer_seeds};
}

}  // namespace infersweep::fuzz
