#pragma once

#include <optional>
#include <string>
#include <vector>

#include "load/model_text.hpp"
#include "load/request_body.hpp"

namespace infersweep::load {

using Tokens = std::vector<text::Token>;

/// Learns what the server will make of a prompt: from the model's files where we can read them, and
/// else from the server. Each method gives nothing if neither can tell.
class PromptCounter {
 public:
  /// The arguments must outlive it.
  PromptCounter(const ModelText& model, const Server& server, const LoadOptions& options);

  /// Includes whatever the model puts around a plain prompt, such as its BOS.
  std::optional<Tokens> encode(const std::string& text);

  /// Includes the chat template, up to where the answer begins.
  std::optional<Tokens> encode(const Messages& messages);

  /// Asks the server to do the same, for the members of a chat request that only it can render.
  std::optional<Tokens> encode_chat(const std::string& members);

  /// Returns the text to send, which lacks a start token that the server adds itself.
  std::optional<std::string> render(const Messages& messages);

  /// Takes the start token off the front of a text, if the server would add another.
  std::string without_start(std::string text);

  /// Sends the prompt for one token, and reads the server's usage report.
  [[nodiscard]] std::optional<int> count_by_request(std::string_view prompt_member) const;

  /// Throws, for a caller that needs a template and got nothing.
  [[noreturn]] void refuse_template() const;

 private:
  /// vLLM, SGLang, llama.cpp and our engine have such a route.
  std::optional<Tokens> ask_for_tokens(std::string_view members, bool& may_work) const;
  std::optional<std::string> ask_for_rendering(std::string_view members);
  std::optional<std::string> render_here(const Messages& messages);

  /// Returns what the server puts before a plain text. The model must have a tokenizer.
  const Tokens& start();

  const ModelText& model_;
  const Server& server_;
  const LoadOptions& options_;
  std::string template_options_;  ///< These are JSON members, each with a comma before it.
  std::optional<text::ChatTemplate> template_;  ///< It is dropped once it has failed.
  text::ChatRequest request_;  ///< It holds all that the template gets but the messages.
  std::string why_no_template_;
  Tokens own_start_;  ///< Our tokenizer puts these before a text.
  std::optional<Tokens> start_;
  bool tokenizes_text_ = true;
  bool tokenizes_messages_ = true;
  bool renders_messages_ = true;
};

}  // namespace infersweep::load
