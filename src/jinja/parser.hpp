#pragma once

#include <string_view>

#include "jinja/syntax.hpp"

namespace infersweep::jinja {

/// Returns a template's block. Throws a LineError for bad syntax, and for a tag, filter or test
/// that is not supported. As in Jinja, a filter or test under a condition fails only if it is run.
Node parse_template(std::string_view source);

}  // namespace infersweep::jinja
