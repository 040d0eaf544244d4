#pragma once

#include <string>

#include "recipes/expression.hpp"

namespace infersweep::recipes {

class Context {
 public:
  virtual ~Context() = default;

  /// Throws if no variable has that name.
  virtual Value look_up(const std::string& name) = 0;

  /// A trial has made-up values, and is for finding wrong names and kinds. So it takes every
  /// branch, and passes over what only those values make impossible.
  [[nodiscard]] virtual bool is_trial() const = 0;
};

Value evaluate(const Expression& expression, Context& context);

}  // namespace infersweep::recipes
