#include "server/echo.hpp"

#include "core/utf8.hpp"

namespace infersweep::server {

EchoedPrompt echo_prompt(std::vector<text::Token> tokens, const std::optional<std::string>& sent,
                         const text::Tokenizer& tokenizer) {
  EchoedPrompt prompt{.text = sent ? *sent : tokenizer.decode(tokens)};
  std::string_view rest = prompt.text;
  int characters = 0;
  for (const text::Token token : tokens) {
    prompt.offsets.push_back(characters);
    std::string bytes = tokenizer.bytes_of(token);
    // Encoding may have added a special token, or a space before the text.
    if (!rest.starts_with(bytes) && tokenizer.is_special(token)) {
      continue;
    }
    if (!rest.starts_with(bytes) && bytes.starts_with(' ')) {
      bytes.erase(0, 1);
    }
    const std::string_view own = rest.substr(0, bytes.size());
    characters += static_cast<int>(count_characters(own));
    rest.remove_prefix(own.size());
  }
  prompt.tokens = std::move(tokens);
  return prompt;
}

}  // namespace infersweep::server
