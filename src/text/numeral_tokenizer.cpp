
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::text {
namespace {

class NumeralTokenizer final : public Tokenizer {
 public:
  NumeralTokenizer(int size, std::string refusal) : size_(size), refusal_(std::move(refusal)) {}

  [[nodiscard]] int size() const override { return size_; }

  [[nodiscard]] std::vector<Token> encode(std::string_view text,
                                          bool /*add_special_tokens*/) const override {
    std::vector<Token> tokens;
    for (text = trim(text); !text.empty(); text = trim(text)) {
      const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n"));
      text.remove_prefix(word.size());
      tokens.push_back(token_for(word));
    }
    return tokens;
  }

  [[nodiscard]] std::string bytes_of(Token token) const override {
    return fmt::format("{} ", token);
  }

  [[nodiscard]] bool is_special(Token /*token*/) const override { return false; }

 private:
  [[nodiscard]] Token token_for(std::string_view word) const {
    const auto number = parse_integer(word);
    if (number && *number >= 0 && *number < size_) {
      return static_cast<Token>(*number);
    }
    if (!refusal_.empty()) {
      throw Error(refusal_);
    }
    return static_cast<Token>(stable_hash(word) % size_);
  }

  int size_;
  std::string refusal_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_numeral_tokenizer(int size, std::string refusal) {
  return std::make_unique<NumeralTokenizer>(size, std::move(refusal));
}

}  // namespace infersweep::text
