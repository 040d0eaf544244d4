#include "yaml/yaml_node.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep {

const YamlMember* YamlNode::find(std::string_view key) const {
  const auto member = std::ranges::find(members, key, &YamlMember::key);
  return member == members.end() ? nullptr : &*member;
}

const YamlNode& YamlNode::operator[](std::string_view key) const {
  static const YamlNode absent;
  const YamlMember* member = find(key);
  return member != nullptr ? *member->value : absent;
}

int YamlNode::line_of(std::string_view key) const {
  const YamlMember* member = find(key);
  return member != nullptr ? member->line : line;
}

std::optional<std::int64_t> YamlNode::integer() const {
  // YAML 1.1 allows a plus sign, and underscores between the digits.
  const std::string_view digits = std::string_view(text).substr(text.starts_with('+') ? 1 : 0);
  if (digits.starts_with('_') || text.starts_with("+-")) {
    return std::nullopt;
  }
  return contains(digits, "_") ? parse_integer(replace_all(digits, "_", ""))
                               : parse_integer(digits);
}

std::optional<double> YamlNode::number() const {
  return parse_number(text);
}

std::optional<bool> YamlNode::boolean() const {
  const std::string word = to_lower(text);
  if (word == "true" || word == "yes" || word == "on") {
    return true;
  }
  if (word == "false" || word == "no" || word == "off") {
    return false;
  }
  return std::nullopt;
}

std::vector<std::string> YamlNode::texts() const {
  if (kind == Kind::scalar) {
    return {text};
  }
  return to_vector(items, &YamlNode::text);
}

std::string YamlNode::describe() const {
  switch (kind) {
    case Kind::null:
      return "empty";
    case Kind::list:
      return "a list";
    case Kind::map:
      return "a map";
    case Kind::scalar:
      break;
  }
  return fmt::format("'{}'", printable(text, 60));
}

std::vector<YamlPointer> items_or_itself(const YamlPointer& value) {
  return value->kind == YamlNode::Kind::list ? value->items : std::vector{value};
}

}  // namespace infersweep
