#include "srt/values.hpp"

#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "json/python_json.hpp"

namespace infersweep::srt {

std::optional<bool> truth_of(const YamlNode& node) {
  const std::string text = node.quoted ? "" : to_lower(node.text);
  if (is_among(text, {"true", "yes", "on", "false", "no", "off"})) {
    return is_among(text, {"true", "yes", "on"});
  }
  return std::nullopt;
}

Json json_of(const YamlNode& node) {
  if (node.kind == YamlNode::Kind::scalar) {
    if (const std::optional<bool> truth = truth_of(node)) {
      return *truth;
    }
    const std::string bare = node.quoted ? "" : replace_all(node.text, "_", "");
    if (const auto whole = parse_integer(bare); whole && !node.text.starts_with('_')) {
      return *whole;
    }
    // A number without a point, such as 1e-3, is text in YAML 1.1.
    const std::optional<double> number = contains(bare, ".") ? parse_number(bare) : std::nullopt;
    return number ? Json(*number) : Json(node.text);
  }
  Json tree = node.kind == YamlNode::Kind::map    ? Json::object()
              : node.kind == YamlNode::Kind::list ? Json::array()
                                                  : Json();
  for (const YamlPointer& item : node.items) {
    tree.push_back(json_of(*item));
  }
  for (const YamlMember& member : node.members) {
    tree[member.key] = json_of(*member.value);
  }
  return tree;
}

std::string word_of(const YamlNode& node) {
  const Json value = json_of(node);
  if (value.is_boolean()) {
    return value.get<bool>() ? "True" : "False";
  }
  return value.is_string() ? node.text : to_python_text(value);
}

const YamlNode& option_of(const YamlNode& options, std::string_view name) {
  for (const YamlMember& member : options.members) {
    if (replace_all(member.key, "_", "-") == name) {
      return *member.value;
    }
  }
  return options[name];
}

}  // namespace infersweep::srt
