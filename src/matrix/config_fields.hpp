#pragma once

// The table of a master config's fields. The validator, the matrix's rows and the JSON Schema are
// all made from it, so a new field is one line in config_fields.cpp.

#include <array>

#include "job/load_options.hpp"
#include "json/json.hpp"
#include "yaml/schema.hpp"

namespace infersweep::matrix {

/// The fields that may be lists, outermost first.
inline constexpr std::array axis_names = {"model", "precision", "runner", "framework"};

/// The one key of a file that is no entry.
inline constexpr const char* defaults_key = "defaults";

/// Of a whole entry, with one value on each axis.
const schema::Shape& entry_shape(bool multinode);

const schema::Shape& point_shape(bool multinode, bool agentic);

/// Of a file's defaults, or an entry with axes: any field may be missing.
const schema::Shape& template_shape();

Json config_json_schema();

}  // namespace infersweep::matrix
