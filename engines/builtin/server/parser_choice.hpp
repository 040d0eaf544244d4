#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "server/reply_parser.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::server {

/// The values of --reasoning-parser and --tool-call-parser.
struct ParserNames {
  std::string reasoning = "auto";
  std::string tool_calls = "auto";
};

std::vector<std::string> reasoning_parser_names();
std::vector<std::string> tool_call_parser_names();

/// Chooses how a chat's replies are taken apart, from the markers that the model's tokenizer and
/// the chat's prompt have. Several threads may use it at once.
class ParserChoice {
 public:
  /// The tokenizer must outlive this object.
  ParserChoice(ParserNames names, const text::Tokenizer& tokenizer);

  /// Throws an Error if the request has tools whose calls could not be read.
  [[nodiscard]] ReplyRules rules_for(const JsonField& body,
                                     std::span<const text::Token> prompt) const;

 private:
  [[nodiscard]] bool has_kimi_tags() const;
  [[nodiscard]] Reasoning reasoning_after(std::span<const text::Token> prompt) const;
  [[nodiscard]] std::vector<const ToolSyntax*> syntaxes_after(
      std::span<const text::Token> prompt) const;

  ParserNames names_;
  const text::Tokenizer& tokenizer_;
  std::set<std::string, std::less<>> markers_;  ///< Each of these is the text of one token.
};

}  // namespace infersweep::server
