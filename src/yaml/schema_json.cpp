#include "yaml/schema_json.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/strings.hpp"

namespace infersweep::schema {
namespace {

using Kind = Shape::Kind;

Json default_of(const Field& field) {
  const YamlNode value{.kind = YamlNode::Kind::scalar, .text = *field.fallback};
  return to_json(value, *field.shape, Defaults::all);
}

Json record_to_json(const YamlNode& record, const Shape& shape, Defaults defaults) {
  Json object = Json::object();
  for (const YamlMember& member : record.members) {
    const Field& field = *std::ranges::find(shape.fields, member.key, &Field::name);
    if (field.is_output && member.value->present()) {
      object[member.key] = to_json(*member.value, *field.shape, defaults);
    }
  }
  for (const Field& field : shape.fields) {
    const bool applies = defaults == Defaults::all || !field.has_late_default;
    if (field.fallback && applies && !object.contains(field.name)) {
      object[field.name] = default_of(field);
    }
  }
  return object;
}

/// An editor explains a list of types better than a list of alternatives.
Json or_null(Json schema) {
  if (schema.contains("enum")) {
    schema["enum"].push_back(nullptr);
  } else if (schema.contains("type")) {
    Json& types = schema["type"];
    types = types.is_array() ? types : Json::array({types});
    types.push_back("null");
  } else {
    schema = {{"anyOf", {schema, {{"type", "null"}}}}};
  }
  return schema;
}

Json record_schema(const Shape& shape, Json& definitions) {
  Json schema = {{"type", "object"}, {"additionalProperties", false}};
  for (const Field& field : shape.fields) {
    Json property = to_json_schema(*field.shape, definitions);
    if (field.required) {
      schema["required"].push_back(field.name);
    } else {
      property = or_null(property);
    }
    if (!field.help.empty()) {
      property["description"] = field.help;
    }
    if (field.fallback) {
      property["default"] = default_of(field);
    }
    schema["properties"][field.name] = property;
  }
  return schema;
}

}  // namespace

Json to_json(const YamlNode& value, const Shape& shape, Defaults defaults) {
  Json result;
  switch (shape.kind) {
    case Kind::text:
    case Kind::scalar:
    case Kind::any:
      return value.text;
    case Kind::boolean:
      return *value.boolean();
    case Kind::integer:
      return *value.integer();
    case Kind::amount:
      return *value.number();
    case Kind::record:
      return record_to_json(value, shape, defaults);
    case Kind::choice:
      return to_json(value, *shape.alternatives.at(shape.chooser(value)), defaults);
    case Kind::list:
      result = Json::array();
      for (const YamlPointer& item : value.items) {
        result.push_back(to_json(*item, *shape.element, defaults));
      }
      break;
    case Kind::dictionary:
      result = Json::object();
      for (const YamlMember& member : value.members) {
        result[member.key] = to_json(*member.value, *shape.element, defaults);
      }
      break;
  }
  return result;
}

Json to_json_schema(const Shape& shape, Json& definitions) {
  Json schema;
  switch (shape.kind) {
    case Kind::text:
      if (!shape.choices.empty()) {
        return {{"enum", shape.choices}};
      }
      // An editor takes `version: 1.0` for a number, and we take it for text.
      return {{"type", Json::array({"string", "number"})}, {"minLength", 1}};
    case Kind::scalar:
      return {{"type", {"string", "number", "boolean"}}};
    case Kind::any:
      return Json::object();
    case Kind::boolean:
      return {{"type", "boolean"}};
    case Kind::integer:
      return {{"type", "integer"}, {"minimum", shape.lowest}, {"maximum", shape.highest}};
    case Kind::amount:
      return {{"type", "number"}, {"exclusiveMinimum", 0}, {"maximum", shape.highest}};
    case Kind::list:
      return {{"type", "array"},
              {"minItems", shape.may_be_empty ? 0 : 1},
              {"items", to_json_schema(*shape.element, definitions)}};
    case Kind::dictionary:
      return {{"type", "object"},
              {"additionalProperties", to_json_schema(*shape.element, definitions)}};
    case Kind::record: {
      const std::string name = replace_all(shape.noun.substr(shape.noun.find(' ') + 1), " ", "-");
      if (!definitions.contains(name)) {
        Json definition = record_schema(shape, definitions);
        definitions[name] = std::move(definition);
      }
      return {{"$ref", "#/definitions/" + name}};
    }
    case Kind::choice:
      for (const ShapePointer& alternative : shape.alternatives) {
        schema["anyOf"].push_back(to_json_schema(*alternative, definitions));
      }
      break;
  }
  return schema;
}

}  // namespace infersweep::schema
