#pragma once

// These look into values as Jinja's immutable sandbox does. What is missing, or would change a list
// or a dictionary, is undefined. Looking into an undefined value throws an Error.

#include <string_view>

#include "jinja/payloads.hpp"

namespace infersweep::jinja {

void require_defined(const Value& value);

/// Returns null if there is no such key.
const Value* find_member(Budget& budget, const Dict& members, const Value& key);

/// Returns `object.name`, for which a method goes before a member.
Value get_attribute(Budget& budget, const Value& object, std::string_view name);

/// Returns `object[key]`, for which a member goes before a method.
Value get_item(Budget& budget, const Value& object, const Value& key);

Value get_slice(Budget& budget, const Value& object, const Value& start, const Value& stop,
                const Value& step);

std::size_t length_of(const Value& value);

/// Returns a value whose items are those that a loop over `value` meets. It uses up a generator.
Value iterate(Budget& budget, const Value& value);

/// Returns a dictionary's keys and values as tuples.
Items pairs_of(Budget& budget, const Dict& members);

}  // namespace infersweep::jinja
