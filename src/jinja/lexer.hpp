#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "jinja/value.hpp"

namespace infersweep::jinja {

struct Token {
  /// Operators and the delimiters "{{", "}}", "{%" and "%}" are symbols.
  enum class Type : std::uint8_t { text, name, symbol, string, number, end };

  Type type = Type::end;
  std::string text;
  int line = 0;
  Value number;
};

/// Cuts a template into tokens, of which the last is the end. White space is removed as with
/// Jinja's `trim_blocks` and `lstrip_blocks`. Throws a LineError.
std::vector<Token> read_tokens(std::string_view source);

}  // namespace infersweep::jinja
