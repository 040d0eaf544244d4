#pragma once

// A model's tokenizer as `transformers` assembles it. Beside tokenizer.json, that also takes tokens
// from tokenizer_config.json, special_tokens_map.json and added_tokens.json.

#include "text/model_source.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::text {

struct ModelTokenizer {
  std::unique_ptr<Tokenizer> tokenizer;

  /// The size by tokenizer.json alone. The other files may add tokens for which the model has no
  /// row, such as one for padding.
  int listed_size = 0;

  /// The ids of "eos_token" in tokenizer_config.json and special_tokens_map.json.
  std::vector<Token> end_tokens;
};

/// `file` is the model's tokenizer.json. Throws UnsupportedTokenizer as make_bpe_tokenizer does.
ModelTokenizer load_model_tokenizer(ModelSource& source, const JsonField& file);

/// Finds the end tokens of a model without a usable tokenizer.json, as far as its other files give
/// their ids.
std::vector<Token> find_declared_end_tokens(ModelSource& source);

}  // namespace infersweep::text
