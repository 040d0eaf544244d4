#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "jinja/value.hpp"

namespace infersweep::text {

class ModelSource;

/// The arguments of `apply_chat_template` in `transformers`.
struct ChatRequest {
  jinja::Items messages;  ///< Each is a dictionary.
  jinja::Value tools = jinja::Value::none();
  bool add_generation_prompt = true;
  jinja::Variables variables;  ///< They override the special tokens, and a later one an earlier.
  std::optional<std::tm> now;  ///< The local time is used if it is not given.
};

/// A template cannot be parsed. The message has the line.
class UnusableTemplate : public Error {
 public:
  using Error::Error;
};

/// A model's chat template, with the one for requests with tools if it has two. Copies are cheap,
/// and several threads may render at once. The factories may throw UnusableTemplate.
class ChatTemplate {
 public:
  /// `name` stands for the source in messages. `tokens` are variables such as `bos_token`.
  static ChatTemplate from_source(std::string source, const std::string& name,
                                  jinja::Variables tokens);

  /// Returns the bundled template that `--chat-format` knows by this name.
  static ChatTemplate bundled(std::string_view name);

  /// Returns the template that `transformers` would use, or the bundled one for a family that has
  /// an encoder instead. Returns nothing if the model has neither.
  static std::optional<ChatTemplate> of_model(ModelSource& model);

  /// Returns the prompt, with its special tokens spelled out. Throws an Error with the template's
  /// line if it raises, fails or exceeds a limit.
  [[nodiscard]] std::string render(const ChatRequest& request) const;

  /// Returns whether the source for a request with these tools holds `text`.
  [[nodiscard]] bool mentions(std::string_view text, const jinja::Value& tools) const;

  /// Returns whether that source loops over a message's content, in which case vLLM passes every
  /// content as a list of parts.
  [[nodiscard]] bool takes_parts(const jinja::Value& tools) const;

 private:
  struct Program;

  [[nodiscard]] const Program& program_for(const jinja::Value& tools) const;

  std::shared_ptr<const Program> default_;
  std::shared_ptr<const Program> tool_use_;
  jinja::Variables constants_;
};

std::vector<std::string> chat_format_names();

/// Returns the members of a JSON object such as `chat_template_kwargs`. An absent one has none.
jinja::Variables read_template_variables(const jinja::Value& object);

}  // namespace infersweep::text
