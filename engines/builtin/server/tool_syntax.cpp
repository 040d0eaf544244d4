#include "server/tool_syntax.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"

namespace infersweep::server {
namespace {

using Calls = std::optional<std::vector<ToolCall>>;

constexpr std::string_view dsml_mark = "｜DSML｜";
constexpr std::string_view dsml_invoke = "<｜DSML｜invoke name=\"";
constexpr std::string_view deepseek_call = "<｜tool▁call▁begin｜>";
constexpr std::string_view deepseek_separator = "<｜tool▁sep｜>";
constexpr std::string_view deepseek_call_end = "<｜tool▁call▁end｜>";
constexpr std::string_view xml_function = "<function=";

/// Reads a body from left to right. Once something expected is missing, it reads nothing more.
class BodyReader {
 public:
  explicit BodyReader(std::string_view text) : rest_(text) {}

  /// Moves past white space and `text` if that comes next, and returns whether it did.
  bool skip(std::string_view text) {
    const std::string_view next = trim(rest_);
    if (has_failed_ || !next.starts_with(text)) {
      return false;
    }
    rest_ = next.substr(text.size());
    return true;
  }

  void expect(std::string_view text) { require(skip(text)); }
  void require(bool holds) { has_failed_ = has_failed_ || !holds; }

  /// Returns what comes before `end`, and moves past both.
  std::string_view until(std::string_view end) {
    const std::size_t length = rest_.find(end);
    require(length != std::string_view::npos);
    if (has_failed_) {
      return "";
    }
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + end.size());
    return text;
  }

  /// Does the same for the name of a function or a parameter.
  std::string name_until(std::string_view end) {
    const std::string_view name = trim(until(end));
    require(!name.empty() && name.find_first_of("<>\n") == std::string_view::npos);
    return std::string(name);
  }

  /// Returns the calls if they were all of the body.
  [[nodiscard]] Calls finish(std::vector<ToolCall> calls) const {
    return has_failed_ || calls.empty() || !trim(rest_).empty() ? Calls() : std::move(calls);
  }

 private:
  std::string_view rest_;
  bool has_failed_ = false;
};

/// {"name": "f", "arguments": {"a": 1}}
Calls parse_json_call(std::string_view body, const ToolList& /*tools*/) {
  const std::optional<Json> call = json_in(body);
  if (!call || !call->is_object() || !call->contains("name") || !call->contains("arguments")) {
    return std::nullopt;
  }
  const Json& name = call->at("name");
  const Json& arguments = call->at("arguments");
  if (!name.is_string() || name.get<std::string>().empty() || !arguments.is_object()) {
    return std::nullopt;
  }
  return std::vector<ToolCall>{{name.get<std::string>(), to_text(arguments)}};
}

/// The template puts a value on lines of its own. Any further white space belongs to the value.
std::string_view without_framing_lines(std::string_view value) {
  value.remove_prefix(value.starts_with('\n') ? 1 : 0);
  value.remove_suffix(value.ends_with('\n') ? 1 : 0);
  return value;
}

/// <function=f> <parameter=a>1</parameter> </function>
Calls parse_xml_calls(std::string_view body, const ToolList& tools) {
  BodyReader reader(body);
  std::vector<ToolCall> calls;
  while (reader.skip(xml_function)) {
    const std::string function = reader.name_until(">");
    Json arguments = Json::object();
    while (reader.skip("<parameter=")) {
      const std::string parameter = reader.name_until(">");
      const std::string_view value = without_framing_lines(reader.until("</parameter>"));
      reader.require(!contains(value, "\n<parameter="));  // Its own end is missing.
      arguments[parameter] = tools.typed_value(function, parameter, value);
    }
    reader.expect("</function>");
    calls.push_back({function, to_text(arguments)});
  }
  return reader.finish(std::move(calls));
}

/// Between its markers, R1 and V3 write "function", the separator, the name and fenced JSON. V3.1
/// writes the name, the separator and bare JSON.
template <bool IsFenced>
Calls parse_deepseek_calls(std::string_view body, const ToolList& /*tools*/) {
  BodyReader reader(body);
  std::vector<ToolCall> calls;
  while (reader.skip(deepseek_call)) {
    std::string name = reader.name_until(deepseek_separator);
    if (IsFenced) {
      reader.require(name == "function");
      name = reader.name_until("\n");
      reader.expect("```json");
    }
    std::string_view arguments = trim(reader.until(deepseek_call_end));
    if (IsFenced) {
      constexpr std::string_view fence = "```";
      reader.require(arguments.ends_with(fence));
      arguments = trim(arguments.substr(0, arguments.rfind(fence)));
    }
    const std::optional<Json> value = json_in(arguments);
    reader.require(value && value->is_object());
    calls.push_back({std::move(name), std::string(arguments)});
  }
  return reader.finish(std::move(calls));
}

/// A parameter of DSML says itself whether it is a string or JSON.
Calls parse_dsml_calls(std::string_view body, const ToolList& /*tools*/) {
  BodyReader reader(body);
  std::vector<ToolCall> calls;
  while (reader.skip(dsml_invoke)) {
    const std::string function = reader.name_until("\">");
    Json arguments = Json::object();
    while (reader.skip("<｜DSML｜parameter name=\"")) {
      const std::string parameter = reader.name_until("\"");
      reader.expect("string=\"");
      const std::string_view is_string = reader.until("\">");
      const std::string_view value = reader.until("</｜DSML｜parameter>");
      reader.require(is_among(is_string, {"true", "false"}) && !contains(value, dsml_mark));
      arguments[parameter] = is_string == "true" ? Json(value) : json_in(value).value_or(value);
    }
    reader.expect("</｜DSML｜invoke>");
    calls.push_back({function, to_text(arguments)});
  }
  return reader.finish(std::move(calls));
}

constexpr std::string_view qwen_block = "<tool_call>";
constexpr std::string_view qwen_block_end = "</tool_call>";
constexpr std::string_view deepseek_block = "<｜tool▁calls▁begin｜>";
constexpr std::string_view deepseek_block_end = "<｜tool▁calls▁end｜>";

constexpr auto all_syntaxes = std::to_array<ToolSyntax>({
    {"hermes", qwen_block, "{", qwen_block_end, qwen_block, true, parse_json_call},
    {"qwen3_xml", qwen_block, xml_function, qwen_block_end, qwen_block, false, parse_xml_calls},
    {"deepseek_v3", deepseek_block, deepseek_call, deepseek_block_end, deepseek_block, false,
     parse_deepseek_calls<true>},
    {"deepseek_v31", deepseek_block, deepseek_call, deepseek_block_end, deepseek_block, false,
     parse_deepseek_calls<false>},
    {"deepseek_v32", "<｜DSML｜function_calls>", dsml_invoke, "</｜DSML｜function_calls>",
     dsml_mark, false, parse_dsml_calls},
    {"deepseek_v4", "<｜DSML｜tool_calls>", dsml_invoke, "</｜DSML｜tool_calls>", dsml_mark, false,
     parse_dsml_calls},
});

}  // namespace

std::span<const ToolSyntax> tool_syntaxes() {
  return all_syntaxes;
}

bool is_tool_markup(std::string_view token) {
  return is_among(token, {dsml_mark, deepseek_call, deepseek_separator, deepseek_call_end}) ||
         std::ranges::any_of(all_syntaxes, [&](const ToolSyntax& syntax) {
           return token == syntax.opener || token == syntax.closer;
         });
}

}  // namespace infersweep::server
