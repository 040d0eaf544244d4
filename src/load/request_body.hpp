#pragma once

#include <span>
#include <string>
#include <vector>

#include "load/server.hpp"
#include "text/chat_format.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::load {

using Messages = std::vector<text::ChatMessage>;

// A prompt as a member of a JSON object: "prompt":[1,2], "prompt":"a" or "messages":[...].

std::string prompt_member(std::span<const text::Token> tokens);
std::string prompt_member(const std::string& text);
std::string prompt_member(const Messages& messages);

/// Writes the bodies of streaming requests. What they share is serialised once.
class BodyWriter {
 public:
  BodyWriter(const Server& server, const LoadOptions& options);

  /// `index` chooses among the LoRA modules. `temperature` counts unless the options set or remove
  /// that field.
  [[nodiscard]] std::string write(std::string_view prompt_member, int output_tokens,
                                  std::size_t index = 0, double temperature = 0) const;

 private:
  std::vector<std::string> openings_;  ///< One for each model, up to the last comma.
  std::string limit_field_;  ///< Takes the output's length. It is empty if the options set a limit.
  bool adds_temperature_ = true;
};

}  // namespace infersweep::load
