#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/tool_list.hpp"

namespace infersweep::server {

struct ToolCall {
  std::string name;
  std::string arguments;  ///< This is the text of a JSON object.

  bool operator==(const ToolCall&) const = default;
};

/// One way in which models write tool calls. A block is the opener, a body and the closer.
struct ToolSyntax {
  std::string_view name;  ///< --tool-call-parser takes it, as vLLM's does.
  std::string_view opener;
  std::string_view lead;  ///< The body begins with this, after any white space.
  std::string_view closer;

  /// A model whose tokenizer or prompt has this text may use the syntax.
  std::string_view sign;

  bool is_json = false;  ///< A marker within one of the body's strings is only text.

  /// Returns the calls in a body, or nothing if any part of it is malformed.
  std::optional<std::vector<ToolCall>> (*parse)(std::string_view body, const ToolList& tools);
};

std::span<const ToolSyntax> tool_syntaxes();

/// Returns whether a token's text is part of the markup of some syntax.
bool is_tool_markup(std::string_view token);

}  // namespace infersweep::server
