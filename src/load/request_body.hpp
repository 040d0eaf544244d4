#pragma once

#include <span>
#include <string>
#include <vector>

#include "load/server.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::load {

struct ChatMessage {
  std::string role;
  std::string content;
};

using Messages = std::vector<ChatMessage>;

// These return a prompt as a JSON member: "prompt":[1,2], "prompt":"a" or "messages":[...].

std::string prompt_member(std::span<const text::Token> tokens);
std::string prompt_member(const std::string& text);
std::string prompt_member(const Messages& messages);

/// Writes the bodies of streaming requests. What they share is serialised once.
class BodyWriter {
 public:
  BodyWriter(const Server& server, const LoadOptions& options);

  /// `index` chooses a LoRA module. `temperature` counts unless the options set or remove it.
  [[nodiscard]] std::string write(std::string_view prompt_member, int output_tokens,
                                  std::size_t index = 0, double temperature = 0) const;

  /// Returns the body up to its prompt, for a caller that appends that and the closing brace.
  [[nodiscard]] std::string opening(int output_tokens, std::size_t index,
                                    std::optional<double> temperature) const;

 private:
  std::vector<std::string> openings_;  ///< Each model has one, up to the last comma.
  std::string limit_field_;  ///< It takes the output's length, or is empty if the options set one.
  bool adds_temperature_ = true;
};

}  // namespace infersweep::load
