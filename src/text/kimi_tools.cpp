#include "text/kimi_tools.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "jinja/writing.hpp"

namespace infersweep::text {
namespace {

using jinja::Kind;
using jinja::Value;

std::string python_text(const Value& value) {
  jinja::Budget budget({});
  return jinja::text_of(budget, value).text();
}

std::string python_json(const Value& value) {
  jinja::Budget budget({});
  jinja::TextBuilder out(budget);
  jinja::write_json(out, value, {});
  return out.take();
}

std::string description_comment(const Value& described, const std::string& indent) {
  std::string comment;
  if (const Value description = described["description"]; description.is_true()) {
    for (const std::string_view line : split(description.text(), '\n')) {
      comment += line.empty() ? "\n" : fmt::format("{}// {}\n", indent, line);
    }
  }
  return comment;
}

bool is_text(const Value& value, std::string_view word) {
  return value.is(Kind::string) && value.text() == word;
}

/// An enumeration's type may be a list, of one type or of one and "null".
Value type_of_choices(const Value& type) {
  if (!type.is(Kind::list)) {
    return type;
  }
  const jinja::Items& types = type.items();
  if (types.size() == 1 || (types.size() == 2 && is_text(types[1], "null"))) {
    return types[0];
  }
  if (types.size() != 2 || !is_text(types[0], "null")) {
    fail("an enumeration has several types");
  }
  return types[1];
}

std::string spell_choices(const Value& schema) {
  const Value type = type_of_choices(schema["type"]);
  const auto spell = [&](const Value& choice) {
    const bool is_whole = choice.is_whole() || choice.is(Kind::big_integer);
    if (choice.is_present() && ((is_text(type, "string") && !choice.is(Kind::string)) ||
                                (is_text(type, "number") && !is_whole && !choice.is(Kind::real)) ||
                                (is_text(type, "integer") && !is_whole) ||
                                (is_text(type, "boolean") && !choice.is(Kind::boolean)))) {
      fail("a choice is not of its enumeration's type");
    }
    return choice.is(Kind::string) ? '"' + choice.text() + '"' : python_text(choice);
  };
  return join(to_vector(schema["enum"].items(), spell), " | ");
}

std::string spell_union_member(const Value& type) {
  const std::string& name = type.text();
  if (is_among(name, {"string", "number", "boolean", "null"})) {
    return name;
  }
  if (!is_among(name, {"integer", "object", "array"})) {
    fail("a union has an unknown type");
  }
  if (name == "integer") {
    return "number";
  }
  return name == "object" ? "{}" : "Array<any>";
}

/// Returns the comment that stands above a value of this schema.
std::string schema_comment(const Value& schema, const std::string& indent) {
  if (schema.is(Kind::boolean)) {
    return "";
  }
  const bool is_plain =
      !schema["$ref"].is_defined() && !schema["anyOf"].is_defined() && !schema["enum"].is_defined();
  std::vector<std::string> bounds;
  for (const auto& [type, key] : {std::pair("string", "maxLength"),
                                  {"string", "minLength"},
                                  {"string", "pattern"},
                                  {"number", "maximum"},
                                  {"number", "minimum"},
                                  {"integer", "maximum"},
                                  {"integer", "minimum"},
                                  {"array", "maxItems"},
                                  {"array", "minItems"}}) {
    if (is_plain && is_text(schema["type"], type) && schema[key].is_defined()) {
      bounds.push_back(fmt::format("{}: {}", key, python_text(schema[key])));
    }
  }
  return description_comment(schema, indent) +
         (bounds.empty() ? "" : fmt::format("{}// {}\n", indent, join(bounds, ", ")));
}

std::string in_braces(const std::vector<std::string>& fields, const std::string& indent) {
  return fields.empty() ? "{}" : fmt::format("{{\n{}\n{}}}", join(fields, ",\n"), indent);
}

/// Declares one function. Its methods throw an Error for a schema that has no TypeScript form.
class FunctionDeclaration {
 public:
  std::string write(const Value& function) {
    const Value given = function["parameters"];
    const Fields fields = read_fields(given.is_true() ? given : Value::dict({}), "");
    // Only a reference from the parameters themselves gives them a name.
    const bool is_recursive = refers_to_root_;
    std::string text =
        is_recursive ? "interface parameters " + in_braces(fields.by_name, "") + "\n" : "";
    const auto definitions = definitions_.entries();  // Spelling one may register more.
    for (const auto& [name, schema] : definitions) {
      text += fmt::format("{}interface {} {}\n", description_comment(schema, ""), name.text(),
                          spell(schema, ""));
    }
    return text +
           fmt::format("{}type {} = (_: {}) => any;\n", description_comment(function, ""),
                       function["name"].is_defined() ? python_text(function["name"]) : "function",
                       is_recursive ? "parameters" : in_braces(fields.required_first, ""));
  }

 private:
  struct Fields {
    std::vector<std::string> by_name;
    std::vector<std::string> required_first;  ///< It ends with the type of any other keys.
  };

  Fields read_fields(const Value& schema, const std::string& outer) {
    const std::string indent = outer + "  ";
    if (const Value definitions = schema["$defs"]; definitions.is_true()) {
      for (const auto& [name, definition] : definitions.members().entries()) {
        definitions_.set(name, definition);
      }
    }
    const std::string others = spell_other_keys(schema["additionalProperties"], indent);
    Fields fields;
    if (const Value properties = schema["properties"]; properties.is_defined()) {
      const auto required = schema["required"].is_defined()
                                ? to_set(schema["required"].items(), python_text)
                                : std::set<std::string>();
      std::vector<std::string> optional;
      for (const auto& [name, property] : properties.members().entries()) {
        const bool is_required = required.contains(name.text());
        fields.by_name.push_back(
            spell_field(name.text() + (is_required ? "" : "?"), property, indent));
        (is_required ? fields.required_first : optional).push_back(fields.by_name.back());
      }
      std::ranges::move(optional, std::back_inserter(fields.required_first));
    }
    if (!others.empty()) {
      fields.required_first.push_back(others);
    }
    return fields;
  }

  std::string spell_other_keys(const Value& schema, const std::string& indent) {
    if (!schema.is_present()) {
      return "";
    }
    const bool forbids = schema.is(Kind::boolean) && !schema.is_true();
    return indent + "[k: string]: " + (forbids ? "never" : spell(schema, indent));
  }

  std::string spell_field(const std::string& label, const Value& schema,
                          const std::string& indent) {
    std::string text = schema_comment(schema, indent);
    if (const Value usual = schema.is(Kind::dict) ? schema["default"] : Value();
        usual.is_present()) {
      text += fmt::format("{}// Default: {}\n", indent,
                          usual.is_number() ? python_text(usual) : python_json(usual));
    }
    return text + indent + label + ": " + spell(schema, indent);
  }

  std::string spell_reference(const std::string& target) {
    if (target == "#") {
      refers_to_root_ = true;
      return "parameters";
    }
    std::string name = target.substr(target.rfind('/') + 1);
    const Value* definition = definitions_.find(name);
    if (!target.starts_with("#/$defs/") || definition == nullptr || !definition->is(Kind::dict)) {
      fail("a reference has no definition");
    }
    return name;
  }

  std::string spell_array(const Value& items, const std::string& indent) {
    if (!items.is_true()) {
      return "Array<any>";
    }
    const std::string inner = indent + "  ";
    const std::string comment = schema_comment(items, inner);
    return comment.empty()
               ? fmt::format("Array<{}>", spell(items, indent))
               : fmt::format("Array<\n{}{}{}\n{}>", comment, inner, spell(items, inner), indent);
  }

  std::string spell(const Value& schema, const std::string& indent) {
    if (schema.is(Kind::boolean)) {
      return schema.is_true() ? "any" : "null";
    }
    if (schema.members().entries().empty()) {
      return "any";
    }
    if (schema["$ref"].is_defined()) {
      return spell_reference(schema["$ref"].text());
    }
    if (schema["anyOf"].is_defined()) {
      const auto spell_one = [&](const Value& each) { return spell(each, indent); };
      return join(to_vector(schema["anyOf"].items(), spell_one), " | ");
    }
    if (schema["enum"].is_defined()) {
      return spell_choices(schema);
    }
    const Value type = schema["type"];
    if (type.is(Kind::list)) {
      return join(to_vector(type.items(), spell_union_member), " | ");
    }
    if (type.text() == "object") {
      return in_braces(read_fields(schema, indent).required_first, indent);
    }
    if (type.text() == "array") {
      return spell_array(schema["items"], indent);
    }
    return type.text() == "integer" ? "number" : type.text();
  }

  jinja::Dict definitions_{nullptr};
  bool refers_to_root_ = false;
};

}  // namespace

Value with_sorted_keys(const Value& value) {
  if (value.is(Kind::list)) {
    return Value::list(to_vector(value.items(), with_sorted_keys));
  }
  if (!value.is(Kind::dict)) {
    return value;
  }
  jinja::Variables members;
  for (const auto& [key, member] : value.members().entries()) {
    members.emplace_back(key.text(), with_sorted_keys(member));
  }
  std::ranges::sort(members, {}, &jinja::Variables::value_type::first);
  return Value::dict(members);
}

std::string declare_in_typescript(const Value& tools) {
  std::string functions;
  try {
    for (const Value& tool : tools.items()) {
      if (is_text(tool["type"], "function") && tool["function"].is_true()) {
        functions += FunctionDeclaration().write(tool["function"]);
      }
    }
  } catch (const Error&) {
    return "";
  }
  return functions.empty() ? ""
                           : "# Tools\n\n## functions\nnamespace functions {\n" + functions + "}\n";
}

}  // namespace infersweep::text
