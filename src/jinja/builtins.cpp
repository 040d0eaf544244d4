#include "jinja/builtins.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "jinja/access.hpp"
#include "jinja/operators.hpp"

namespace infersweep::jinja {
namespace {

Value get_member(const Call& call) {
  const auto [key, fallback] = call.bind(1, "", "");
  const Value* member = find_member(call.budget(), call.input.members(), key);
  return member == nullptr ? fallback : *member;
}

Value view_members(const Call& call) {
  call.take_no_arguments();
  if (call.name == "items") {
    return make_sequence(call.budget(), Kind::view, pairs_of(call.budget(), call.input.members()));
  }
  Items items;
  for (const auto& [key, value] : call.input.members().entries()) {
    items.push_back(call.name == "keys" ? key : value);
  }
  return make_sequence(call.budget(), Kind::view, std::move(items));
}

/// Nothing can change a list or a dictionary, so each serves as its own copy.
Value copy_collection(const Call& call) {
  call.take_no_arguments();
  return call.input;
}

Value search_items(const Call& call) {
  const Value sought = call.bind(1, "")[0];
  const auto matches = [&](const Value& item) { return are_equal(call.budget(), item, sought); };
  const Items& items = call.input.items();
  if (call.name == "count") {
    return Value::integer(std::ranges::count_if(items, matches));
  }
  const auto found = std::ranges::find_if(items, matches);
  if (found == items.end()) {
    fail("'index' finds no such item");
  }
  return Value::integer(found - items.begin());
}

Value cycle_with_loop(const Call& call) {
  if (call.positional.empty() || !call.named.empty()) {
    fail("'cycle' needs items, without names");
  }
  return call.positional[call.input.as<Loop>().index % call.positional.size()];
}

/// A null stands for a method that Python has, and that is not supported.
const Builtins& methods_of(Kind kind) {
  static const Builtins of_dict = {{"get", get_member},       {"items", view_members},
                                   {"keys", view_members},    {"values", view_members},
                                   {"copy", copy_collection}, {"fromkeys", nullptr}};
  static const Builtins of_list = {
      {"count", search_items}, {"index", search_items}, {"copy", copy_collection}};
  static const Builtins of_tuple = {{"count", search_items}, {"index", search_items}};
  static const Builtins of_loop = {{"cycle", cycle_with_loop}, {"changed", nullptr}};
  static const Builtins of_others;
  switch (kind) {
    case Kind::string:
      return string_methods();
    case Kind::dict:
      return of_dict;
    case Kind::list:
      return of_list;
    case Kind::tuple:
    case Kind::range:
      return of_tuple;
    case Kind::loop:
      return of_loop;
    default:
      return of_others;
  }
}

}  // namespace

void Call::bind_to(std::span<Value> values, std::span<const std::string_view> names,
                   std::size_t required) const {
  if (positional.size() > names.size()) {
    fail("'{}' is given {} arguments, but only {} are supported", name, positional.size(),
         names.size());
  }
  std::ranges::fill(values, Value::none());
  std::ranges::copy(positional, values.begin());
  std::uint32_t given = (1U << positional.size()) - 1;
  for (const auto& [key, value] : named) {
    const std::size_t index = std::ranges::find(names, key) - names.begin();
    if (index == names.size() || (given >> index & 1U) != 0) {
      fail("'{}' does not take the argument '{}' here", name, printable(key));
    }
    given |= 1U << index;
    values[index] = value;
  }
  if ((~given & ((1U << required) - 1)) != 0) {
    fail("'{}' lacks an argument", name);
  }
}

bool Call::has(std::size_t position, std::string_view key) const {
  return position < positional.size() ||
         std::ranges::any_of(named, [&](const auto& argument) { return argument.first == key; });
}

Builtin find_filter(std::string_view name) {
  for (const Builtins* filters : {&text_filters(), &sequence_filters(), &number_filters()}) {
    if (const auto found = filters->find(name); found != filters->end()) {
      return found->second;
    }
  }
  fail("the filter '{}' is not supported", printable(name));
}

std::string_view find_method_name(Kind kind, std::string_view name) {
  const Builtins& methods = methods_of(kind);
  const auto found = methods.find(name);
  return found == methods.end() ? std::string_view() : found->first;
}

Builtin find_function(const Function& function) {
  const Value& object = function.object;
  const Builtin builtin =
      (object.is_defined() ? methods_of(object.kind()) : global_functions()).at(function.name);
  if (builtin == nullptr) {
    fail("the {} '{}' is not supported", object.is_defined() ? "method" : "function",
         function.name);
  }
  return builtin;
}

}  // namespace infersweep::jinja
