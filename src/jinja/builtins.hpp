#pragma once

// The filters, tests, methods and global functions that a template can call.

#include <array>
#include <ctime>
#include <deque>
#include <map>
#include <span>

#include "jinja/payloads.hpp"

namespace infersweep::jinja {

/// What belongs to one rendering.
struct Runtime {
  Budget budget;
  std::tm now;
  /// Values only point to these, so a namespace that holds itself is freed all the same.
  std::deque<Dict> namespaces;
};

/// One call of a built-in function.
struct Call {
  /// Returns the arguments in the order of the parameters `names`, of which the first `required`
  /// must be given. Those that are left out are none.
  template <class... Names>
  [[nodiscard]] auto bind(std::size_t required, Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_to(values, std::array<std::string_view, sizeof...(Names)>{names...}, required);
    return values;
  }

  /// Returns whether the call has the argument at `position`, or under `key`.
  [[nodiscard]] bool has(std::size_t position, std::string_view key) const;

  void take_no_arguments() const { bind_to({}, {}, 0); }
  void bind_to(std::span<Value> values, std::span<const std::string_view> names,
               std::size_t required) const;

  [[nodiscard]] Budget& budget() const { return runtime.budget; }

  Runtime& runtime;
  std::string_view name;
  Value input;  ///< It is what a filter or test is applied to, or a method's object.
  Items positional;
  std::vector<std::pair<std::string_view, Value>> named;
};

using Builtin = Value (*)(const Call&);
using Test = bool (*)(const Call&);
using Builtins = std::map<std::string_view, Builtin>;

const Builtins& text_filters();
const Builtins& number_filters();
const Builtins& sequence_filters();
const Builtins& string_methods();
const Builtins& global_functions();

// These throw an Error that names what is not supported.
Builtin find_filter(std::string_view name);
Test find_test(std::string_view name);
Builtin find_function(const Function& function);

/// Returns a lasting copy of `name` if Python has such a method for this kind, or else "".
std::string_view find_method_name(Kind kind, std::string_view name);

}  // namespace infersweep::jinja
