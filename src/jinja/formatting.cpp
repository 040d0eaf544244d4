#include "jinja/formatting.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

std::string_view plain_pattern(const Value& pattern) {
  if (pattern.as<Text>().is_safe) {
    fail("formatting a string that is marked safe is not supported");
  }
  return pattern.text();
}

void write_conversion(TextBuilder& out, std::string_view code, const Value& value) {
  if (code == "%s") {
    write_text(out, value);
  } else if (code == "%r") {
    write_repr(out, value);
  } else if (code == "%d" && !value.is(Kind::real)) {
    write_text(out, Value::integer(value.whole()));
  } else {
    fail("the format '{}' is not supported for {}", printable(code), value.description());
  }
}

const Value& find_field(const Call& call, std::string_view field, std::size_t& next) {
  const bool is_number = field.find_first_not_of("0123456789") == std::string_view::npos;
  const std::size_t index = field.empty() ? next++ : parse_integer(field).value_or(-1);
  if (is_number && index < call.positional.size()) {
    return call.positional[index];
  }
  call.budget().step(call.named.size());
  for (const auto& [name, value] : call.named) {
    if (name == field) {
      return value;
    }
  }
  fail("the field '{{{}}}' has no argument, or has options, which are not supported",
       printable(field));
}

}  // namespace

Value format_with_percent(Budget& budget, const Value& pattern, const Value& arguments) {
  const std::span<const Value> values =
      arguments.is(Kind::tuple) ? std::span(arguments.items()) : std::span(&arguments, 1);
  TextBuilder out(budget);
  std::size_t used = 0;
  std::string_view rest = plain_pattern(pattern);
  for (auto at = rest.find('%'); at != std::string_view::npos; at = rest.find('%')) {
    out += rest.substr(0, at);
    const std::string_view code = rest.substr(at, 2);
    rest.remove_prefix(at + code.size());
    if (code == "%%") {
      out += "%";
    } else if (used == values.size()) {
      fail("the format has too few arguments");
    } else {
      write_conversion(out, code, values[used++]);
    }
  }
  // Python lets a single argument go unused if it could have been subscripted.
  const bool may_be_unused = !arguments.is_defined() || arguments.is(Kind::list) ||
                             arguments.is(Kind::dict) || arguments.is(Kind::range);
  if (used < values.size() && !may_be_unused) {
    fail("the format has too many arguments");
  }
  return (out += rest).finish();
}

Value format_with_braces(const Call& call) {
  TextBuilder out(call.budget());
  std::size_t next = 0;
  std::string_view rest = plain_pattern(call.input);
  for (auto at = rest.find_first_of("{}"); at != std::string_view::npos;
       at = rest.find_first_of("{}")) {
    out += rest.substr(0, at);
    rest.remove_prefix(at);
    if (rest.starts_with("{{") || rest.starts_with("}}")) {
      out += rest.substr(0, 1);
      rest.remove_prefix(2);
      continue;
    }
    const std::size_t end = rest.find('}');
    if (end == 0 || end == std::string_view::npos) {
      fail("the format has a single brace");
    }
    call.budget().step(end);
    write_text(out, find_field(call, rest.substr(1, end - 1), next));
    rest.remove_prefix(end + 1);
  }
  return (out += rest).finish();
}

}  // namespace infersweep::jinja
