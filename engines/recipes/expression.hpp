#pragma once

// The syntax of what stands within "${...}". docs/recipes.md describes it.

#include <string>
#include <string_view>
#include <vector>

#include "recipes/value.hpp"

namespace infersweep::recipes {

struct Expression {
  enum class Kind { constant, variable, list, operation, call };

  Kind kind = Kind::constant;
  std::string name;  ///< It names the variable, operator or function.
  std::vector<Expression> operands;
  Value constant;
};

/// Throws for anything but one whole expression.
Expression parse_expression(std::string_view text);

}  // namespace infersweep::recipes
