#pragma once

// The two other uses of a Shape: to turn a checked value into JSON, and to describe it to editors.

#include "json/json.hpp"
#include "yaml/schema.hpp"

namespace infersweep::schema {

enum class Defaults { early_only, all };

/// `value` must have passed check(). A record keeps its order, and its defaults come last.
Json to_json(const YamlNode& value, const Shape& shape, Defaults defaults);

/// Returns a JSON Schema (draft 7), without the rules between fields. Each record is added to
/// `definitions` under its noun, and referred to.
Json to_json_schema(const Shape& shape, Json& definitions);

}  // namespace infersweep::schema
