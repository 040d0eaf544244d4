#include "recipes/scope.hpp"

#include <algorithm>
#include <utility>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "recipes/variables.hpp"

namespace infersweep::recipes {

namespace {

/// Every job of a row is planned, so the time for a row's list grows with its square.
Value unpacked(const std::string& name, Value value) {
  constexpr std::size_t most_items = 1024;
  if (const auto numbers = std::exchange(value.packed_items, nullptr)) {
    if (numbers->size() > most_items) {
      fail("'{}' has {} values, and the limit for a launch is {}", name, numbers->size(),
           most_items);
    }
    std::ranges::transform(*numbers, std::back_inserter(value.items), Value::of_integer);
  }
  return value;
}

}  // namespace

void Scope::define(const std::string& name, const Template& definition) {
  if (given_.contains(name) && !is_knob(name)) {
    definition.reject(fmt::format("'{}' comes from the job, and cannot be set", name));
  }
  definitions_[name] = &definition;
}

Scope Scope::fresh_copy() const {
  Scope copy(given_, is_trial_);
  copy.definitions_ = definitions_;
  return copy;
}

Value Scope::look_up(const std::string& name) {
  constexpr std::size_t deepest = 32;
  looked_up_.insert(name);
  const auto definition = definitions_.find(name);
  if (definition == definitions_.end() || (hides_definitions_ && given_.contains(name))) {
    if (!given_.contains(name)) {
      reject_unknown(name);
    }
    return unpacked(name, given_.at(name));
  }
  if (hides_definitions_) {
    fail("where variables are set, 'when' can use only the job's own, and '{}' is not one", name);
  }
  if (!worked_out_.contains(name)) {
    if (in_progress_.size() == deepest || !in_progress_.insert(name).second) {
      in_progress_.clear();
      fail("the variable '{}' is defined by itself, or by over {} others in turn", name, deepest);
    }
    try {
      worked_out_[name] = definition->second->value(*this);
    } catch (const Error&) {
      in_progress_.clear();
      throw;
    }
    in_progress_.erase(name);
  }
  return worked_out_.at(name);
}

void Scope::reject_unknown(const std::string& name) const {
  auto names = keys_of(given_);
  for (const auto& known : definitions_) {
    names.push_back(known.first);
  }
  const std::string first = name.substr(0, name.rfind('-'));
  const bool may_subtract = given_.contains(first) || definitions_.contains(first);
  const std::string advice = suggestion(name, names);
  fail("unknown variable '{}'{}{}", printable(name), advice,
       may_subtract ? "; a minus needs spaces around it" : "");
}

}  // namespace infersweep::recipes
