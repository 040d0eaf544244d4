#pragma once

// A model's tokenizer as `transformers` assembles it. Beside tokenizer.json, that also takes tokens
// from tokenizer_config.json, special_tokens_map.json and added_tokens.json.

#include "jinja/value.hpp"
#include "text/model_source.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::text {

struct ModelTokenizer {
  std::unique_ptr<Tokenizer> tokenizer;

  /// This counts the tokenizer's own file. Other files may add tokens that the model has no row
  /// for.
  int listed_size = 0;

  /// These are the ids of "eos_token" in tokenizer_config.json and special_tokens_map.json.
  std::vector<Token> end_tokens;
};

/// `file` is the model's tokenizer.json. Throws UnsupportedTokenizer as make_bpe_tokenizer does.
ModelTokenizer load_model_tokenizer(ModelSource& source, const JsonField& file);

/// Returns the model's tokenizer.json, or else its tiktoken.model if that is Kimi's.
std::optional<std::filesystem::path> find_tokenizer_file(ModelSource& source);

bool is_tiktoken_file(const std::filesystem::path& path);

/// Loads a file of either kind.
ModelTokenizer load_tokenizer_file(ModelSource& source, const std::filesystem::path& path);

/// Returns whether tokenizer_config.json names Moonshot's class, which also shapes chat prompts.
bool has_kimi_tokenizer(ModelSource& source);

/// Finds the end tokens whose ids a model's other files give, if it has no usable tokenizer.json.
std::vector<Token> find_declared_end_tokens(ModelSource& source);

/// Returns the special tokens that have names, such as `bos_token`, which a chat template may use.
jinja::Variables read_named_tokens(ModelSource& source);

/// Returns "has no tokenizer.json", and names any tokenizer of another format that the model has.
std::string describe_missing_tokenizer(ModelSource& source);

}  // namespace infersweep::text
