#pragma once

#include <array>
#include <string>
#include <vector>

#include "text/tokenizer.hpp"

namespace infersweep::text {

/// A vocabulary and its merges, in flat arrays of a few megabytes.
class Bpe {
 public:
  /// Reads the "model" of a tokenizer.json. Merges start from bytes, or else from characters as in
  /// SentencePiece.
  Bpe(const JsonField& model, bool byte_level);

  /// Takes the distinct tokens of a tiktoken file. Any two that make up a third are merged, and the
  /// third's id is the merge's rank.
  explicit Bpe(const std::vector<std::string>& ranks);

  [[nodiscard]] int size() const { return static_cast<int>(text_starts_.size()) - 1; }

  /// Returns "" for an unknown id.
  [[nodiscard]] std::string bytes_of(Token token) const;

  /// Appends the tokens of one word. Takes O(n log n), however long the word.
  void encode(std::string_view word, std::vector<Token>& tokens) const;

 private:
  static constexpr Token none = -1;

  struct Merge {
    Token left;
    Token right;
    std::int32_t rank;  ///< Lower ranks are merged first.
    Token result;
  };

  void read_vocabulary(const JsonField& vocabulary);
  void read_merges(const JsonField& merges, const JsonField& vocabulary);
  void store_texts(const std::vector<std::string>& texts);
  void index_texts();
  void index_merges();
  [[nodiscard]] std::string_view text_of(Token token) const;
  [[nodiscard]] Token find_token(std::string_view bytes) const;
  [[nodiscard]] const Merge* find_merge(Token left, Token right) const;
  [[nodiscard]] std::vector<Token> split_into_symbols(std::string_view word) const;

  std::string texts_;                        ///< It holds every token's bytes, in order of id.
  std::vector<std::uint32_t> text_starts_;   ///< [size + 1]
  std::vector<Token> sorted_by_text_;        ///< It is filled only to look up words or characters.
  std::vector<Merge> merges_;                ///< These are sorted by left, then right.
  std::vector<std::uint32_t> merge_starts_;  ///< [size + 1], by left token.
  std::array<Token, 256> byte_tokens_{};
  Token unknown_ = none;
  bool fuses_unknown_;
  bool byte_level_;
  bool prefers_whole_words_;
};

}  // namespace infersweep::text
