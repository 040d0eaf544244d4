#include "jinja/literals.hpp"

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

bool has_digit_at(std::string_view text, std::size_t at, int base = 10) {
  int digit = 0;
  return at < text.size() &&
         std::from_chars(text.data() + at, text.data() + at + 1, digit, base).ec == std::errc();
}

/// Returns the end of the digits that start at `at`, between which single underscores may stand.
std::size_t end_of_digits(std::string_view text, std::size_t at, int base = 10) {
  while (has_digit_at(text, at, base) || (has_digit_at(text, at + 1, base) && text[at] == '_')) {
    ++at;
  }
  return at;
}

std::size_t end_of_real(std::string_view text, std::size_t at) {
  if (has_digit_at(text, at + 1) && text[at] == '.') {
    at = end_of_digits(text, at + 1);
  }
  if (at + 1 < text.size() && (text[at] == 'e' || text[at] == 'E')) {
    const std::size_t exponent = at + (text[at + 1] == '+' || text[at + 1] == '-' ? 2 : 1);
    at = has_digit_at(text, exponent) ? end_of_digits(text, exponent) : at;
  }
  return at;
}

std::string take_coded_character(std::string_view& source, std::size_t digits, int base) {
  const std::string_view number = source.substr(0, digits);
  std::uint32_t code = 0;
  const char* end = std::from_chars(number.data(), number.data() + number.size(), code, base).ptr;
  const std::size_t size = end - number.data();
  if ((base == 16 && size < digits) || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) {
    fail("an escape in a string names no character");
  }
  source.remove_prefix(size);
  return utf8_of(code);
}

/// Takes what follows a backslash, and returns what the two stand for.
std::string take_escape(std::string_view& source) {
  if (has_digit_at(source, 0, 8)) {
    return take_coded_character(source, 3, 8);
  }
  const char letter = source.front();
  if (letter == 'N' || static_cast<unsigned char>(letter) >= 0x80) {
    fail("the escape '\\{}' is not supported", first_character(source));
  }
  source.remove_prefix(1);
  if (const std::size_t at = std::string_view("xuU").find(letter); at != std::string_view::npos) {
    return take_coded_character(source, std::size_t{2} << at, 16);
  }
  if (const std::size_t at = std::string_view("\\'\"abfnrtv").find(letter);
      at != std::string_view::npos) {
    return {"\\'\"\a\b\f\n\r\t\v"[at]};
  }
  return letter == '\n' ? std::string() : std::string{'\\', letter};
}

}  // namespace

std::string take_string_literal(std::string_view& source) {
  const char quote = source.front();
  source.remove_prefix(1);
  std::string text;
  while (!source.empty()) {
    const char letter = source.front();
    source.remove_prefix(1);
    if (letter == quote) {
      return text;
    }
    if (letter == '\\' && !source.empty()) {
      text += take_escape(source);
    } else {
      text += letter;
    }
  }
  fail("a string is not closed");
}

Value take_number_literal(std::string_view& source, bool follows_dot) {
  const std::string prefix = to_lower(source.substr(0, 2));
  const int base = prefix == "0x" ? 16 : prefix == "0o" ? 8 : prefix == "0b" ? 2 : 10;
  const std::size_t start = base == 10 ? 0 : 2;
  const std::size_t whole_end = end_of_digits(source, start, base);
  const std::size_t end = base == 10 && !follows_dot ? end_of_real(source, whole_end) : whole_end;
  const std::string_view literal = source.substr(0, end);
  const std::string digits = replace_all(literal.substr(start), "_", "");
  source.remove_prefix(end);

  const char* last = digits.data() + digits.size();
  if (end > whole_end) {
    if (double real = 0; std::from_chars(digits.data(), last, real).ec == std::errc()) {
      return Value::real(real);
    }
  } else if (std::int64_t whole = 0;
             std::from_chars(digits.data(), last, whole, base).ec == std::errc() &&
             (base != 10 || whole == 0 || digits.front() != '0')) {
    return Value::integer(whole);
  }
  fail("the number {} is malformed or does not fit 64 bits", literal.substr(0, 40));
}

}  // namespace infersweep::jinja
