#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer.hpp"

namespace infersweep::server {

/// A prompt that a reply repeats or scores.
struct EchoedPrompt {
  std::vector<text::Token> tokens;
  std::string text;
  std::vector<int> offsets;  ///< This many characters of the text come before each token.
};

/// `sent` is the prompt's text, if the client sent text.
EchoedPrompt echo_prompt(std::vector<text::Token> tokens, const std::optional<std::string>& sent,
                         const text::Tokenizer& tokenizer);

}  // namespace infersweep::server
