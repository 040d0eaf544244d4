#pragma once

// Python's operators. Each throws an Error where Python raises.

#include <string_view>

#include "jinja/payloads.hpp"

namespace infersweep::jinja {

bool are_equal(Budget& budget, const Value& left, const Value& right);

/// `symbol` is "==", "!=", "<", "<=", ">", ">=", "in" or "not in".
bool compare(Budget& budget, std::string_view symbol, const Value& left, const Value& right);

/// `symbol` is "+", "-", "*", "/", "//", "%", "**" or "~".
Value apply_operator(Budget& budget, std::string_view symbol, const Value& left,
                     const Value& right);

}  // namespace infersweep::jinja
