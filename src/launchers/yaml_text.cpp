#include "launchers/yaml_text.hpp"

#include <algorithm>
#include <cctype>

#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "json/json.hpp"

namespace infersweep::launchers {
namespace {

bool is_visible(unsigned char letter) {
  return letter >= ' ' && letter < 0x7f;
}

/// A bare `true` would be a switch, and not a flag's value.
bool may_be_plain(const std::string& text, std::string_view forbidden) {
  return !text.empty() && text == trim(text) && std::ranges::all_of(text, is_visible) &&
         (std::isalnum(static_cast<unsigned char>(text[0])) != 0 ||
          contains("$/._(", text.substr(0, 1)) ||
          (text[0] == '-' && text.size() > 1 && text[1] != ' ')) &&
         text.find_first_of(forbidden) == std::string::npos && !contains(text, ": ") &&
         !contains(text, " #") && !text.ends_with(':') &&
         !is_among(to_lower(text), {"true", "false", "null"});
}

/// JSON lets these stand in a string, and YAML takes them for line ends or refuses them.
std::string with_yaml_escapes(std::string text) {
  text = replace_all(text, "\x7f", "\\x7f");
  for (int code = 0x80; code < 0xa0; ++code) {
    text = replace_all(text, std::string{'\xc2', static_cast<char>(code)},
                       fmt::format("\\x{:x}", code));
  }
  for (const auto& [letter, escape] :
       {std::pair("\u2028", "\\L"), std::pair("\u2029", "\\P"), std::pair("\ufeff", "\\ufeff"),
        std::pair("\ufffe", "\\ufffe"), std::pair("\uffff", "\\uffff")}) {
    text = replace_all(text, letter, escape);
  }
  return text;
}

std::string quoted_scalar(const std::string& text) {
  const bool needs_no_escapes = std::ranges::all_of(text, is_visible);
  return needs_no_escapes && contains(text, "\"") ? "'" + replace_all(text, "'", "''") + "'"
                                                  : double_quoted(text);
}

}  // namespace

std::string double_quoted(const std::string& text) {
  return with_yaml_escapes(to_text(Json(text)));
}

std::string flow_scalar(const std::string& text) {
  return may_be_plain(text, ",[]{}:?") ? text : quoted_scalar(text);
}

std::string flow_list(const Words& words) {
  return "[" + join(to_vector(words, flow_scalar), ", ") + "]";
}

std::string block_scalar(const std::string& text, const std::string& indent) {
  const bool suits_block =
      contains(trim(text), "\n") && is_visible(text[0]) && text[0] != ' ' &&
      !text.ends_with("\n\n") && with_yaml_escapes(text) == text &&
      std::ranges::all_of(text, [](unsigned char each) { return each >= ' ' || each == '\n'; });
  if (!suits_block) {
    return may_be_plain(text, "") ? text : quoted_scalar(text);
  }
  const bool ends_line = text.ends_with('\n');
  std::string block = ends_line ? "|" : "|-";
  for (const std::string_view line :
       split(std::string_view(text).substr(0, text.size() - (ends_line ? 1 : 0)), '\n')) {
    block += line.empty() ? "\n" : fmt::format("\n{}  {}", indent, line);
  }
  return block;
}

}  // namespace infersweep::launchers
