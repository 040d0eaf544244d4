#pragma once

#include <climits>
#include <string>

#include "json/json.hpp"

namespace infersweep {

/// Returns the bytes that Python's json.dumps writes: ASCII only, a space after each separator, and
/// the shortest digits that read back as the same number. `indent` -1 gives one line, and so does
/// any value below `indented_levels`.
std::string to_python_text(const Json& value, int indent = -1, int indented_levels = INT_MAX);

}  // namespace infersweep
