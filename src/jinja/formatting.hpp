#pragma once

// Python's two ways to fill in a string, without widths, precisions or other options.

#include "jinja/builtins.hpp"

namespace infersweep::jinja {

/// Returns `pattern % arguments`, where the pattern may hold %s, %r, %d and %%.
Value format_with_percent(Budget& budget, const Value& pattern, const Value& arguments);

/// The method `format`, whose pattern may hold {}, {0} and {name}.
Value format_with_braces(const Call& call);

}  // namespace infersweep::jinja
