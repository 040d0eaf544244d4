#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/error.hpp"
#include "recipes/evaluate.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::recipes {

/// A mistake in a recipe, as opposed to a job that it cannot run. The message begins "file:line".
class RecipeError : public Error {
 public:
  using Error::Error;
};

using NameTests = std::vector<std::pair<std::string, std::vector<std::string>>>;

/// Text in which each "${...}" is an expression, and "$${" stands for "${". What an expression
/// yields is never scanned again.
class Template {
 public:
  Template() = default;

  /// Throws RecipeError. `location` is "file:line".
  Template(std::string_view pattern, std::string location);

  /// A scalar without quotes is a number or a boolean if it looks like one.
  Template(const YamlNode& scalar, std::string location);

  /// Makes a template from an expression with no "${" around it.
  static Template of_expression(std::string_view text, std::string location);

  /// Makes a template that yields the value as it is, so nothing in it is an expression.
  static Template of_value(Value value, std::string location);

  /// Makes a template that yields the text as it is.
  static Template of_text(std::string text, std::string location);

  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] bool present() const { return !location_.empty(); }

  /// Returns text, unless the template is one expression. Throws RecipeError, as do the rest.
  [[nodiscard]] Value value(Context& context) const;

  [[nodiscard]] plan::Text text(Context& context) const;
  [[nodiscard]] bool boolean(Context& context) const;

  /// Returns whether it turns a flag on or off. A lone variable is the flag's value, even "true".
  [[nodiscard]] bool is_switch(Context& context) const;

  /// Returns whether it is written as `false` or as empty text, either of which removes a flag.
  [[nodiscard]] bool is_removal() const;

  /// Returns each test in it of the form `name == 'a'` or `name in ['a', 'b']` that is joined to
  /// the others by `and` or `or`, as the variable's name and the texts.
  [[nodiscard]] NameTests name_tests() const;

  /// Returns the items of a list, or else one word.
  [[nodiscard]] std::vector<plan::Text> words(Context& context) const;

  [[noreturn]] void reject(std::string_view cause) const;

 private:
  std::vector<Expression> pieces_;
  std::string location_;
};

}  // namespace infersweep::recipes
