#pragma once

// These write values as Python does. They throw an Error for those whose text would hold an
// address.

#include <optional>
#include <string>

#include "jinja/payloads.hpp"

namespace infersweep::jinja {

/// Writes Python's `str` of a value. An undefined one has no text.
void write_text(TextBuilder& out, const Value& value);
void write_repr(TextBuilder& out, const Value& value);

/// Returns a string as it is, and the text of any other value.
Value text_of(Budget& budget, const Value& value);

/// Returns a safe string as it is, and the escaped text of any other value as a safe string.
Value escape_html(Budget& budget, const Value& value);

/// The options of Python's `json.dumps`.
struct JsonStyle {
  bool is_ascii = false;
  bool sorts_keys = false;
  std::optional<std::string> indent;
  std::string after_item = ", ";
  std::string after_key = ": ";
};

void write_json(TextBuilder& out, const Value& value, const JsonStyle& style);

}  // namespace infersweep::jinja
