#pragma once

// The table of a master config's fields. The validator, the matrix's rows and the JSON Schema are
// all made from it, so a new field is one line in config_fields.cpp.

#include <array>

#include "job/load_options.hpp"
#include "json/json.hpp"
#include "yaml/schema.hpp"

namespace infersweep::matrix {

/// These fields may be lists. The outermost is first.
inline constexpr std::array axis_names = {"model", "precision", "runner", "framework"};

/// This is the one key of a file that is no entry.
inline constexpr const char* defaults_key = "defaults";

/// Returns the shape of a whole entry, with one value on each axis.
const schema::Shape& entry_shape(bool multinode);

const schema::Shape& curve_shape(bool multinode, bool agentic);

/// Returns the shape of a file's defaults, or of an entry with axes. Any field may be missing.
const schema::Shape& template_shape();

Json config_json_schema();

}  // namespace infersweep::matrix
