#pragma once

#include <string>
#include <string_view>

#include "jinja/value.hpp"

namespace infersweep::jinja {

// Each of these takes a literal off the front of `source`, and throws an Error if it is malformed.

/// The source must start with a quotation mark.
std::string take_string_literal(std::string_view& source);

/// The source must start with a digit. After a dot, as in `pair.0.1`, a number has no fraction.
Value take_number_literal(std::string_view& source, bool follows_dot);

}  // namespace infersweep::jinja
