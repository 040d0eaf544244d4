#include "server/tool_list.hpp"

#include <array>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::server {
namespace {

constexpr unsigned null_type = 1U << 0U;
constexpr unsigned boolean_type = 1U << 1U;
constexpr unsigned integer_type = 1U << 2U;
constexpr unsigned fraction_type = 1U << 3U;
constexpr unsigned array_type = 1U << 4U;
constexpr unsigned object_type = 1U << 5U;
constexpr unsigned string_type = 1U << 6U;

unsigned types_named(std::string_view name) {
  constexpr auto names = std::to_array<std::pair<std::string_view, unsigned>>(
      {{"null", null_type},
       {"boolean", boolean_type},
       {"integer", integer_type},
       {"number", integer_type | fraction_type},
       {"array", array_type},
       {"object", object_type},
       {"string", string_type}});
  for (const auto& [known, types] : names) {
    if (name == known) {
      return types;
    }
  }
  return 0;
}

unsigned type_of(const Json& value) {
  if (value.is_number()) {
    return value.is_number_float() ? fraction_type : integer_type;
  }
  return types_named(value.type_name());
}

std::vector<JsonField> items_if_array(const JsonField& field) {
  return field.is_array() ? field.items() : std::vector<JsonField>();
}

/// A schema is the client's own business, so whatever is not understood here adds no type.
unsigned types_allowed_by(const JsonField& schema) {
  if (!schema.is_object()) {
    return 0;
  }
  // A reference most often names a nested object or list.
  unsigned types = schema["$ref"].present() ? object_type | array_type : 0;
  for (const std::string& name : schema["type"].plain_items()) {
    types |= types_named(name);
  }
  for (const JsonField& value : items_if_array(schema["enum"])) {
    types |= value.present() ? type_of(from_text(value.text())) : null_type;
  }
  for (const char* key : {"anyOf", "oneOf", "allOf"}) {
    for (const JsonField& choice : items_if_array(schema[key])) {
      types |= types_allowed_by(choice);
    }
  }
  return types;
}

}  // namespace

std::optional<Json> json_in(std::string_view text) {
  try {
    return parse_in_order(text, "a tool call");
  } catch (const Error&) {
    return std::nullopt;
  }
}

ToolList::ToolList(const JsonField& tools) {
  for (const JsonField& tool : tools.items()) {
    const JsonField function = tool["function"];
    if (function["strict"].boolean_or(false)) {
      function["strict"].reject(
          "is not supported by this engine, which has no constrained decoding; leave it out");
    }
    std::map<std::string, unsigned>& types = types_[function["name"].string()];
    const JsonField properties = function["parameters"]["properties"];
    for (const std::string& name : properties.keys()) {
      types[name] = types_allowed_by(properties[name]);
    }
  }
}

Json ToolList::typed_value(const std::string& function, const std::string& parameter,
                           std::string_view text) const {
  const auto tool = types_.find(function);
  if (tool == types_.end() || !tool->second.contains(parameter)) {
    return text;
  }
  const unsigned allowed = tool->second.at(parameter);
  const bool needs_other_type = allowed != 0 && (allowed & string_type) == 0;
  // Templates print earlier calls as Python would, and models follow them.
  const std::string word = to_lower(trim(text));
  const bool is_constant = is_among(word, {"true", "false", "null"});
  const std::optional<Json> value = needs_other_type && word == "none"
                                        ? std::optional<Json>(nullptr)
                                        : json_in(is_constant ? word : text);
  if (value && (needs_other_type || (type_of(*value) & allowed & ~string_type) != 0)) {
    return *value;
  }
  return text;
}

}  // namespace infersweep::server
