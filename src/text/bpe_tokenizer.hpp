#pragma once

#include "text/added_tokens.hpp"

namespace infersweep::text {

/// An added token as a model's files declare it.
struct DeclaredToken {
  AddedToken token;
  bool is_special = false;
  bool is_normalised = true;  ///< It is looked for after the text is normalised, not before.
  bool is_matched = true;     ///< If this is false, only a model can produce it, and no text does.
};

/// Reads a token that is a string, or an object with "content" and flags. Its id is left at 0.
DeclaredToken read_declared_token(const JsonField& entry, bool is_special);

std::vector<DeclaredToken> read_added_tokens(const JsonField& file);

/// Takes `added` in place of the added tokens of the tokenizer.json.
/// The "normalizer", "pre_tokenizer" and "decoder" are taken from `steps`.
std::unique_ptr<Tokenizer> make_bpe_tokenizer(const JsonField& file,
                                              const std::vector<DeclaredToken>& added,
                                              const JsonField& steps);

}  // namespace infersweep::text
