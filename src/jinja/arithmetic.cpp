#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "jinja/access.hpp"
#include "jinja/formatting.hpp"
#include "jinja/operators.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

/// Returns whether the power overflows.
bool raise_whole(std::int64_t base, std::int64_t exponent, std::int64_t& power) {
  power = 1;
  // Any base but 0, 1 and -1 has overflowed by then, and for those only the parity matters.
  for (exponent = std::min(exponent, 64 + exponent % 2); exponent > 0; --exponent) {
    if (__builtin_mul_overflow(power, base, &power)) {
      return true;
    }
  }
  return false;
}

Value combine_wholes(std::string_view symbol, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  bool overflows = false;
  if (symbol == "+") {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (symbol == "-") {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (symbol == "*") {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else if (symbol == "**") {
    overflows = raise_whole(left, right, result);
  } else if (right == -1) {
    overflows = symbol == "//" && __builtin_mul_overflow(left, right, &result);
  } else {
    // Python rounds a quotient down, where C++ rounds it toward zero.
    const std::int64_t borrow = left % right != 0 && (left < 0) != (right < 0) ? 1 : 0;
    result = symbol == "//" ? left / right - borrow : left % right + borrow * right;
  }
  if (overflows) {
    fail("whole numbers of over 64 bits are not supported");
  }
  return Value::integer(result);
}

double combine_reals(std::string_view symbol, double left, double right) {
  if (symbol == "+" || symbol == "-") {
    return symbol == "+" ? left + right : left - right;
  }
  if (symbol == "*" || symbol == "/") {
    return symbol == "*" ? left * right : left / right;
  }
  if (symbol == "**") {
    const double power = std::pow(left, right);
    if (!std::isfinite(power)) {
      fail("{} to the power of {} is no finite real number", left, right);
    }
    return power;
  }
  const double remainder = std::fmod(left, right);
  const bool borrows = remainder != 0 && (remainder < 0) != (right < 0);
  if (symbol == "%") {
    return std::copysign(borrows ? remainder + right : remainder, right);
  }
  // The quotient is whole but for its rounding error.
  const double quotient = (left - remainder) / right - (borrows ? 1 : 0);
  const double below = std::floor(quotient);
  return std::copysign(quotient - below > 0.5 ? below + 1 : below, left / right);
}

Value combine_numbers(std::string_view symbol, const Value& left, const Value& right) {
  if ((symbol.starts_with('/') || symbol == "%") && right.number() == 0) {
    fail("cannot divide by zero");
  }
  if (left.is_whole() && right.is_whole() && symbol != "/" &&
      (symbol != "**" || right.whole() >= 0)) {
    return combine_wholes(symbol, left.whole(), right.whole());
  }
  return Value::real(combine_reals(symbol, left.number(), right.number()));
}

bool is_joinable(const Value& value) {
  return value.is(Kind::string) || value.is(Kind::list) || value.is(Kind::tuple);
}

Value join_two(Budget& budget, const Value& left, const Value& right) {
  if (left.is(Kind::string)) {
    const bool is_safe = left.as<Text>().is_safe || right.as<Text>().is_safe;
    TextBuilder text(budget);
    text += (is_safe ? escape_html(budget, left) : left).text();
    text += (is_safe ? escape_html(budget, right) : right).text();
    return text.finish(is_safe);
  }
  budget.allow_items(left.items().size() + right.items().size());
  Items items;
  items.reserve(left.items().size() + right.items().size());
  items.insert(items.end(), left.items().begin(), left.items().end());
  items.insert(items.end(), right.items().begin(), right.items().end());
  return make_sequence(budget, left.kind(), std::move(items));
}

Value repeat_value(Budget& budget, const Value& value, std::int64_t count) {
  if (value.is(Kind::string)) {
    TextBuilder text(budget);
    text.repeat(value.text(), count);
    return text.finish(value.as<Text>().is_safe);
  }
  const std::size_t size = value.items().size() * std::clamp<std::int64_t>(count, 0, INT32_MAX);
  budget.allow_items(size);
  Items items(size);
  for (std::size_t index = 0; index < size; ++index) {
    items[index] = value.items()[index % value.items().size()];
  }
  return make_sequence(budget, value.kind(), std::move(items));
}

}  // namespace

Value apply_operator(Budget& budget, std::string_view symbol, const Value& left,
                     const Value& right) {
  if (symbol == "~") {
    TextBuilder text(budget);
    write_text(text, left);
    write_text(text, right);
    return text.finish();
  }
  if (left.is_number() && right.is_number()) {
    return combine_numbers(symbol, left, right);
  }
  if (symbol == "+" && left.kind() == right.kind() && is_joinable(left)) {
    return join_two(budget, left, right);
  }
  if (symbol == "*" && is_joinable(left) && right.is_whole()) {
    return repeat_value(budget, left, right.whole());
  }
  if (symbol == "*" && is_joinable(right) && left.is_whole()) {
    return repeat_value(budget, right, left.whole());
  }
  if (symbol == "%" && left.is(Kind::string)) {
    return format_with_percent(budget, left, right);
  }
  require_defined(left);
  require_defined(right);
  fail("cannot apply '{}' to {} and {}", symbol, left.description(), right.description());
}

}  // namespace infersweep::jinja
