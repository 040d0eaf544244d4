#include "text/bpe_tokenizer.hpp"

#include <algorithm>
#include <map>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "text/bpe.hpp"
#include "text/byte_level.hpp"
#include "text/pre_tokenizer.hpp"

namespace infersweep::text {
namespace {

bool strips_space(const JsonField& decoder) {
  const std::string type = decoder["type"].string_or("");
  if (type == "Metaspace") {
    return decoder["prepend_scheme"].string_or("always") != "never";
  }
  return type == "Strip" || std::ranges::any_of(decoder["decoders"].items(), strips_space);
}

/// The stages of the `tokenizers` library, in its order: added tokens as written, normalisation,
/// added tokens as normalised, words, merges, and the template around the whole.
class BpeTokenizer final : public Tokenizer {
 public:
  BpeTokenizer(const JsonField& file, const std::vector<DeclaredToken>& added,
               const JsonField& steps)
      : normalizer_(steps["normalizer"]),
        pre_tokenizer_(steps["pre_tokenizer"]),
        bpe_(file["model"], pre_tokenizer_.is_byte_level()),
        size_(bpe_.size()),
        adds_leading_space_(!pre_tokenizer_.is_byte_level() && strips_space(steps["decoder"])) {
    for (const DeclaredToken& token : added) {
      add(token);
    }
    if (file["post_processor"].present()) {
      read_post_processor(file["post_processor"]);
    }
  }

  [[nodiscard]] int size() const override { return size_; }

  [[nodiscard]] std::vector<Token> encode(std::string_view text,
                                          bool add_special_tokens) const override {
    if (!is_valid_utf8(text)) {
      fail("the text is not valid UTF-8");
    }
    std::vector<Token> tokens;
    const auto take_token = [&](Token token) { tokens.push_back(token); };
    const auto take_word = [&](std::string_view word) { bpe_.encode(word, tokens); };
    const auto take_normalised = [&](std::string_view part) {
      pre_tokenizer_.cut(part, tokens.empty(), take_word);
    };
    const auto take_raw = [&](std::string_view part) {
      normalised_tokens_.cut(normalizer_.apply(part), take_normalised, take_token);
    };
    raw_tokens_.cut(text, take_raw, take_token);
    if (add_special_tokens) {
      tokens.insert(tokens.begin(), prefix_.begin(), prefix_.end());
      tokens.insert(tokens.end(), suffix_.begin(), suffix_.end());
    }
    return tokens;
  }

  [[nodiscard]] std::string bytes_of(Token token) const override {
    const auto found = added_.find(token);
    return found != added_.end() ? found->second.bytes : bpe_.bytes_of(token);
  }

  [[nodiscard]] bool adds_leading_space() const override { return adds_leading_space_; }

  [[nodiscard]] bool is_special(Token token) const override {
    const auto found = added_.find(token);
    return found != added_.end() && found->second.special;
  }

 private:
  struct Added {
    std::string bytes;
    bool special;
  };

  void add(const DeclaredToken& declared) {
    const std::string& content = declared.token.content;
    const Token id = declared.token.id;
    if (declared.is_matched) {
      AddedToken token = declared.token;
      token.content = declared.is_normalised ? normalizer_.apply(content) : content;
      (declared.is_normalised ? normalised_tokens_ : raw_tokens_).add(std::move(token));
    }
    const bool is_spelled = pre_tokenizer_.is_byte_level();
    added_[id] = {is_spelled ? byte_level_decode(content).value_or(content)
                             : replace_all(content, "\u2581", " "),
                  declared.is_special};
    size_ = std::max(size_, id + 1);
  }

  void read_post_processor(const JsonField& settings) {
    const std::string& type = settings["type"].string();
    if (type == "Sequence") {
      for (const JsonField& step : settings["processors"].items()) {
        read_post_processor(step);
      }
    } else if (type == "TemplateProcessing") {
      std::vector<Token>* side = &prefix_;
      for (const JsonField& piece : settings["single"].items()) {
        if (piece["Sequence"].present()) {
          side = &suffix_;
          continue;
        }
        const JsonField special = settings["special_tokens"][piece["SpecialToken"]["id"].string()];
        const std::vector<Token> ids = special["ids"].integers(0, size_ - 1);
        side->insert(side->end(), ids.begin(), ids.end());
      }
    } else if (type != "ByteLevel") {  // That one only adjusts offsets.
      refuse_setting(settings["type"]);
    }
  }

  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  Bpe bpe_;
  int size_;
  bool adds_leading_space_;
  AddedTokens raw_tokens_;
  AddedTokens normalised_tokens_;
  std::map<Token, Added> added_;
  std::vector<Token> prefix_;
  std::vector<Token> suffix_;
};

}  // namespace

DeclaredToken read_declared_token(const JsonField& entry, bool is_special) {
  if (entry.is_string()) {
    return {{entry.string()}, is_special, !is_special};
  }
  is_special = entry["special"].boolean_or(is_special);
  return {{.content = entry["content"].string(),
           .single_word = entry["single_word"].boolean_or(false),
           .strips_left = entry["lstrip"].boolean_or(false),
           .strips_right = entry["rstrip"].boolean_or(false)},
          is_special,
          entry["normalized"].boolean_or(!is_special)};
}

std::vector<DeclaredToken> read_added_tokens(const JsonField& file) {
  std::vector<DeclaredToken> tokens;
  for (const JsonField& entry : file["added_tokens"].items()) {
    tokens.push_back(read_declared_token(entry, false));
    tokens.back().token.id = entry["id"].int32(0, max_vocabulary - 1);
  }
  return tokens;
}

std::unique_ptr<Tokenizer> make_bpe_tokenizer(const JsonField& file) {
  return make_bpe_tokenizer(file, read_added_tokens(file), file);
}

std::unique_ptr<Tokenizer> make_bpe_tokenizer(const JsonField& file,
                                              const std::vector<DeclaredToken>& added,
                                              const JsonField& steps) {
  if (!file["model"].is_object()) {
    file["model"].reject("is missing");
  }
  return std::make_unique<BpeTokenizer>(file, added, steps);
}

}  // namespace infersweep::text
