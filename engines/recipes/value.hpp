#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"

namespace infersweep::recipes {

struct Value {
  enum class Kind {
    integer,
    boolean,
    text,
    numeral,  ///< It is a fraction or a port that is not yet known, and allows no arithmetic.
    list,
  };

  Kind kind = Kind::text;
  std::int64_t number = 0;  ///< It holds an integer or a boolean.
  plan::Text text;
  std::vector<Value> items;
  /// It stands for the items of a variable's long list until an expression looks it up.
  std::shared_ptr<const std::vector<int>> packed_items;

  static Value of_integer(std::int64_t number);
  static Value of_boolean(bool truth);
  static Value of_list(std::vector<Value> items);
  static Value of_gap(plan::Text::Part gap);

  /// `variable` marks text that belongs to one machine.
  static Value of_text(std::string text, std::string variable = "");

  // Each throws unless the value is of that kind. `user` is the operator or function that asks.
  [[nodiscard]] std::int64_t integer(std::string_view user) const;
  [[nodiscard]] bool boolean(std::string_view user) const;
  [[nodiscard]] const std::vector<Value>& list(std::string_view user) const;
  [[nodiscard]] std::string string(std::string_view user) const;

  /// A list is written "[1, 2]".
  [[nodiscard]] plan::Text written() const;

  /// Returns words such as "a whole number".
  [[nodiscard]] const char* kind_name() const;
};

/// Throws for values of different kinds.
bool are_equal(const Value& left, const Value& right);

using Variables = std::map<std::string, Value>;

}  // namespace infersweep::recipes
