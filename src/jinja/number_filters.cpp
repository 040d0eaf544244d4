#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "jinja/access.hpp"
#include "jinja/builtins.hpp"
#include "jinja/operators.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

/// Reads a whole string as Python's `int` or `float` does, if its digits are ASCII.
template <class Number>
std::optional<Number> read_numeral(Budget& budget, std::string_view text) {
  budget.step(text.size());
  text = strip_right(strip_left(text));
  text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  std::string digits;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool separates_digits = text[at] == '_' && at > 0 && at + 1 < text.size() &&
                                  contains("0123456789", text.substr(at - 1, 1)) &&
                                  contains("0123456789", text.substr(at + 1, 1));
    digits += text.substr(at, separates_digits ? 0 : 1);
  }
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (end != digits.data() + digits.size() || error == std::errc::invalid_argument) {
    return std::nullopt;
  }
  if (error != std::errc()) {
    fail("numbers that do not fit 64 bits are not supported");
  }
  return number;
}

std::optional<double> real_of(const Call& call) {
  require_defined(call.input);
  if (call.input.is(Kind::string) || call.input.is(Kind::big_integer)) {
    return read_numeral<double>(call.budget(), call.input.as<Text>().bytes);
  }
  return call.input.is_number() ? std::optional(call.input.number()) : std::nullopt;
}

Value float_filter(const Call& call) {
  const Value fallback = call.bind(0, "default")[0];
  if (const auto number = real_of(call)) {
    return Value::real(*number);
  }
  return call.has(0, "default") ? fallback : Value::real(0);
}

Value int_filter(const Call& call) {
  const Value fallback = call.bind(0, "default")[0];
  if (call.input.is(Kind::big_integer)) {
    return call.input;
  }
  if (call.input.is_whole()) {
    return Value::integer(call.input.whole());
  }
  if (call.input.is(Kind::string)) {
    if (const auto whole = read_numeral<std::int64_t>(call.budget(), call.input.text())) {
      return Value::integer(*whole);
    }
  }
  const auto number = real_of(call);
  if (!number || !std::isfinite(*number)) {
    return call.has(0, "default") ? fallback : Value::integer(0);
  }
  if (std::abs(*number) >= 0x1p63) {
    fail("whole numbers of over 64 bits are not supported");
  }
  return Value::integer(static_cast<std::int64_t>(*number));
}

Value abs_filter(const Call& call) {
  call.take_no_arguments();
  const Value sign = Value::integer(std::signbit(call.input.number()) ? -1 : 1);
  return apply_operator(call.budget(), "*", call.input, sign);
}

Value round_filter(const Call& call) {
  const Value precision = call.bind(0, "precision")[0];
  const std::int64_t digits = precision.is(Kind::none) ? 0 : precision.whole();
  if (digits < 0 || digits > 100) {
    fail("the filter 'round' is supported for 0 to 100 digits");
  }
  if (call.input.is_whole()) {
    return Value::integer(call.input.whole());
  }
  const std::string rounded = fmt::format("{:.{}f}", call.input.number(), digits);
  return Value::real(*read_numeral<double>(call.budget(), rounded));
}

}  // namespace

const Builtins& number_filters() {
  static const Builtins filters = {
      {"float", float_filter}, {"int", int_filter}, {"abs", abs_filter}, {"round", round_filter}};
  return filters;
}

}  // namespace infersweep::jinja
