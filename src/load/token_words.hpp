#pragma once

#include <string>
#include <vector>

#include "load/prompt_counter.hpp"

namespace infersweep::load {

/// A text's first word has no space before it and so is cut in its own way. It is always this one.
inline const std::string opening_word = "A";

/// Returns at least two words that are one token each, with the space before them. Any other text
/// would change its length when the server tokenised it. Throws if the tokenizer has none.
std::vector<std::string> single_token_words(const ModelText& model, PromptCounter& counter);

}  // namespace infersweep::load
