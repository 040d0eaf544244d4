#include "text/tiktoken.hpp"

#include <algorithm>
#include <unordered_set>

#include <openssl/evp.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "jinja/unicode.hpp"
#include "platform/files.hpp"
#include "text/bpe.hpp"
#include "text/regex.hpp"

namespace infersweep::text {
namespace {

constexpr std::string_view kimi_pattern =
    R"([\p{Han}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*)"
    R"([\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+)"
    R"([\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// Returns "" for anything but base64 with its padding.
std::string decode_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int length = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                     reinterpret_cast<const unsigned char*>(text.data()),
                                     static_cast<int>(text.size()));
  // OpenSSL reads "=" as zeros wherever it stands.
  const std::string_view padding = text.substr(std::min(text.find('='), text.size()));
  const bool is_sound = length > 0 && is_among(padding, {"", "=", "=="});
  return is_sound ? bytes.substr(0, length - padding.size()) : "";
}

/// The class cuts a text every 400,000 characters, and within each such block wherever a run of
/// white space, or of anything else, passes 25,000. No token spans a cut.
void cut_long_text(std::string_view text, const std::function<void(std::string_view)>& take) {
  constexpr std::size_t block_length = 400'000;
  constexpr std::size_t longest_run = 25'000;
  std::size_t done = 0;
  std::size_t run = 0;
  bool was_space = false;
  for (std::size_t at = 0, count = 0; text.size() > longest_run && at < text.size(); ++count) {
    const std::string_view character = jinja::first_character(text.substr(at));
    const bool is_space = jinja::is_space(jinja::code_of(character));
    run = is_space == was_space ? run + 1 : 1;
    if (run > longest_run || count % block_length == 0) {
      take(text.substr(done, at - done));
      done = at;
      run = 1;
    }
    was_space = is_space;
    at += character.size();
  }
  take(text.substr(done));
}

/// `transformers` finds the declared tokens, the class cuts what is long between them, and
/// `tiktoken` finds the other reserved tokens, splits words and merges. Nothing is put around a
/// text.
class KimiTokenizer final : public Tokenizer {
 public:
  KimiTokenizer(const std::vector<std::string>& ranks, const std::vector<DeclaredToken>& declared)
      : bpe_(ranks) {
    for (Token id = bpe_.size(); id < bpe_.size() + reserved_tiktoken_ids; ++id) {
      reserved_.push_back({.token = {fmt::format("<|reserved_token_{}|>", id), id}});
    }
    for (const DeclaredToken& each : declared) {
      reserved_.at(each.token.id - bpe_.size()) = each;
      if (each.is_matched) {
        declared_tokens_.add(each.token);
      }
    }
    for (const DeclaredToken& each : reserved_) {
      reserved_tokens_.add({each.token.content, each.token.id});
    }
  }

  [[nodiscard]] int size() const override { return bpe_.size() + reserved_tiktoken_ids; }

  [[nodiscard]] std::vector<Token> encode(std::string_view text,
                                          bool /*add_special_tokens*/) const override {
    if (!is_valid_utf8(text)) {
      fail("the text is not valid UTF-8");
    }
    std::vector<Token> tokens;
    const auto take_token = [&](Token token) { tokens.push_back(token); };
    const auto take_word = [&](std::string_view word, bool) { bpe_.encode(word, tokens); };
    const auto take_plain = [&](std::string_view part) { words_.cut(part, take_word); };
    const auto take_short = [&](std::string_view part) {
      reserved_tokens_.cut(part, take_plain, take_token);
    };
    const auto take_long = [&](std::string_view part) { cut_long_text(part, take_short); };
    declared_tokens_.cut(text, take_long, take_token);
    return tokens;
  }

  [[nodiscard]] std::string bytes_of(Token token) const override {
    return is_reserved(token) ? reserved_[token - bpe_.size()].token.content : bpe_.bytes_of(token);
  }

  [[nodiscard]] bool is_special(Token token) const override {
    return is_reserved(token) && reserved_[token - bpe_.size()].is_special;
  }

 private:
  [[nodiscard]] bool is_reserved(Token token) const {
    return token >= bpe_.size() && token < size();
  }

  Bpe bpe_;
  Regex words_{kimi_pattern};
  std::vector<DeclaredToken> reserved_;  ///< These are in order of id.
  AddedTokens declared_tokens_;
  AddedTokens reserved_tokens_;
};

}  // namespace

bool names_kimi_tokenizer(const JsonField& config) {
  // A repository's name and "--" may stand before the module's.
  const auto is_kimi = [](const std::string& name) {
    return ("--" + name).ends_with("--tokenization_kimi.TikTokenTokenizer");
  };
  const JsonField map = config["auto_map"];
  return config["tokenizer_class"].plain() == "TikTokenTokenizer" &&
         std::ranges::all_of((map.is_object() ? map["AutoTokenizer"] : map).plain_items(), is_kimi);
}

std::vector<std::string> read_tiktoken_ranks(const fs::path& path) {
  const std::string file = read_file(path, 64 * mebibyte);
  std::vector<std::string> ranks;
  std::unordered_set<std::string> seen;
  std::size_t number = 0;
  for (const std::string_view whole_line : split(file, '\n')) {
    ++number;
    const std::string_view line = trim(whole_line);
    if (line.empty()) {
      continue;
    }
    const std::size_t gap = std::min(line.find_first_of(" \t"), line.size());
    std::string bytes = decode_base64(line.substr(0, gap));
    const std::int64_t rank = parse_integer(trim(line.substr(gap))).value_or(-1);
    if (bytes.empty() || rank < 0 || rank >= max_vocabulary - reserved_tiktoken_ids) {
      fail("{}, line {}: expected a token in base64 and its rank, not '{}'", path.string(), number,
           printable(line, 60));
    }
    if (bytes.size() > kibibyte) {  // Finding a token's merges takes time in its length squared.
      fail("{}, line {}: the token is longer than {}", path.string(), number,
           format_bytes(kibibyte));
    }
    ranks.resize(std::max<std::size_t>(ranks.size(), rank + 1));
    if (!ranks[rank].empty() || !seen.insert(bytes).second) {
      fail("{}, line {}: an earlier line has the same {}", path.string(), number,
           ranks[rank].empty() ? "token" : "rank");
    }
    ranks[rank] = std::move(bytes);
  }
  if (const auto gap = std::ranges::find(ranks, ""); gap != ranks.end()) {
    fail("{} has no line for the rank {}", path.string(), gap - ranks.begin());
  }
  for (int byte = 0; byte < 256; ++byte) {
    if (!seen.contains(std::string(1, static_cast<char>(byte)))) {
      fail("{} has no line for the byte 0x{:02X}", path.string(), byte);
    }
  }
  return ranks;
}

std::unique_ptr<Tokenizer> make_kimi_tokenizer(const std::vector<std::string>& ranks,
                                               const std::vector<DeclaredToken>& declared) {
  return std::make_unique<KimiTokenizer>(ranks, declared);
}

}  // namespace infersweep::text
