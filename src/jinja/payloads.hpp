#pragma once

// The contents of each kind of value, and the functions that make values on a rendering's budget.

#include <functional>
#include <map>
#include <optional>

#include "jinja/budget.hpp"
#include "jinja/value.hpp"

namespace infersweep::jinja {

/// The contents of a string, the digits of a big integer, or the reason for an undefined value.
struct Text {
  Text(Budget* budget, std::string text, bool safe);

  Budget::Charge charge;
  std::string bytes;
  std::size_t characters;
  bool is_safe;  ///< The filter `safe` has marked it, so `+` escapes what is added to it as HTML.
};

/// The contents of a list, tuple, range, view or generator.
struct Sequence {
  Sequence(Budget* budget, Items all);

  Budget::Charge charge;
  Items items;
  std::size_t consumed = 0;  ///< A generator has already given this many items.
};

/// The contents of a dictionary or a namespace. It keeps the order in which keys were first set.
/// A key is a string, a number or none.
class Dict {
 public:
  explicit Dict(Budget* budget);

  void set(const Value& key, Value value);

  /// These return null if there is no such key.
  [[nodiscard]] const Value* find(const Value& key) const;
  [[nodiscard]] const Value* find(std::string_view key) const;

  [[nodiscard]] const std::vector<std::pair<Value, Value>>& entries() const { return entries_; }

 private:
  [[nodiscard]] std::optional<std::size_t> position_of(const Value& key) const;

  Budget* budget_;
  Budget::Charge charge_;
  std::vector<std::pair<Value, Value>> entries_;
  std::map<std::string_view, std::size_t> strings_;  ///< Its keys point into the entries.
  std::map<std::optional<long double>, std::size_t> numbers_;
};

/// The state of a `for` loop. As in Jinja, its condition is asked about an item only when the loop
/// reaches that item or looks ahead to it.
struct Loop {
  Loop(Budget& budget, Value items);

  /// Returns whether the loop has at least `count` items.
  bool reaches(std::size_t count);

  Budget::Charge charge;
  Value source;
  std::function<bool(const Value&)> condition;
  std::size_t tried = 0;
  std::vector<std::uint32_t> accepted;  ///< These are positions in the source.
  std::size_t index = 0;
};

/// The contents of a function. `object` is undefined unless it is a method.
struct Function {
  std::string_view name;  ///< It points to a literal.
  Value object;
  Budget::Charge charge;
};

/// Text that is being written, within the limits.
class TextBuilder {
 public:
  explicit TextBuilder(Budget& budget) : budget_(budget), charge_(&budget) {}

  TextBuilder& operator+=(std::string_view text);
  void repeat(std::string_view text, std::int64_t count);

  [[nodiscard]] Budget& budget() const { return budget_; }
  std::string take() { return std::move(text_); }
  Value finish(bool is_safe = false);

 private:
  Budget& budget_;
  Budget::Charge charge_;
  std::string text_;
};

Value make_string(Budget& budget, std::string_view text, bool is_safe = false);
Value make_sequence(Budget& budget, Kind kind, Items items);
Value make_dict(std::shared_ptr<Dict> members);
Value make_function(Budget& budget, std::string_view name, const Value& object = {});

/// `reason` becomes the message if the template goes on to use the value.
Value make_undefined(Budget& budget, std::string reason);

}  // namespace infersweep::jinja
