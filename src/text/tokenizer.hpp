#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "json/json.hpp"

namespace infersweep::text {

using Token = std::int32_t;

/// This is above any real vocabulary, and bounds the tables that a file can make us allocate.
inline constexpr int max_vocabulary = 1 << 22;

/// Turns text into tokens and back. Several threads may use it at once.
class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  /// Returns one more than the highest id.
  [[nodiscard]] virtual int size() const = 0;

  /// `add_special_tokens` adds whatever the model puts around a text, such as its BOS.
  [[nodiscard]] virtual std::vector<Token> encode(std::string_view text,
                                                  bool add_special_tokens) const = 0;

  /// The bytes may be part of a character. An id with no token, as in a padded vocabulary, gives
  /// "".
  [[nodiscard]] virtual std::string bytes_of(Token token) const = 0;

  [[nodiscard]] virtual bool is_special(Token token) const = 0;

  /// Returns whether encoding puts a space before a text, which decoding takes off again.
  [[nodiscard]] virtual bool adds_leading_space() const { return false; }

  /// Returns valid UTF-8, with the special tokens included.
  [[nodiscard]] std::string decode(std::span<const Token> tokens) const;
};

/// A sound tokenizer.json of a kind that we do not implement.
class UnsupportedTokenizer : public Error {
 public:
  using Error::Error;
};

/// Throws UnsupportedTokenizer, naming `field` and its value.
[[noreturn]] void refuse_setting(const JsonField& field);

/// Makes a byte-level or SentencePiece-style BPE from the contents of a tokenizer.json.
std::unique_ptr<Tokenizer> make_bpe_tokenizer(const JsonField& file);

/// Stands in where a model has no tokenizer: a token's text is its id and a space. Any other word
/// is refused with the message `refusal` or, if that is empty, hashed to a token, which is as good
/// as any for synthetic weights.
std::unique_ptr<Tokenizer> make_numeral_tokenizer(int size, std::string refusal);

}  // namespace infersweep::text
