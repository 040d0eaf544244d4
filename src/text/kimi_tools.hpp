#pragma once

// What Kimi's tokenizer does to a request's tools before the chat template runs.

#include "jinja/value.hpp"

namespace infersweep::text {

/// Sorts the keys of every dictionary within a value that came from JSON.
jinja::Value with_sorted_keys(const jinja::Value& value);

/// Declares tools with sorted keys as TypeScript, which Kimi-K2.5 and later were trained on.
/// Returns "" if a schema has no such form, in which case their templates write JSON.
std::string declare_in_typescript(const jinja::Value& tools);

}  // namespace infersweep::text
