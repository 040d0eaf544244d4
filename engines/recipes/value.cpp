#include "recipes/value.hpp"

#include <array>

#include "core/error.hpp"

namespace infersweep::recipes {
namespace {

void require(const Value& value, Value::Kind kind, std::string_view user) {
  if (value.kind != kind) {
    fail("{} needs {}, and gets {}", user, Value{kind}.kind_name(), value.kind_name());
  }
}

}  // namespace

Value Value::of_integer(std::int64_t number) {
  return {.kind = Kind::integer, .number = number};
}

Value Value::of_boolean(bool truth) {
  return {.kind = Kind::boolean, .number = truth ? 1 : 0};
}

Value Value::of_list(std::vector<Value> items) {
  return {.kind = Kind::list, .items = std::move(items)};
}

Value Value::of_gap(plan::Text::Part gap) {
  const bool is_port = gap.kind == plan::Text::Part::Kind::port;
  return {.kind = is_port ? Kind::numeral : Kind::text, .text = {{std::move(gap)}}};
}

Value Value::of_text(std::string text, std::string variable) {
  return {.text = {{{.value = std::move(text), .variable = std::move(variable)}}}};
}

std::int64_t Value::integer(std::string_view user) const {
  require(*this, Kind::integer, user);
  return number;
}

bool Value::boolean(std::string_view user) const {
  require(*this, Kind::boolean, user);
  return number != 0;
}

const std::vector<Value>& Value::list(std::string_view user) const {
  require(*this, Kind::list, user);
  return items;
}

std::string Value::string(std::string_view user) const {
  require(*this, Kind::text, user);
  return text.symbolic();
}

plan::Text Value::written() const {
  if (kind == Kind::integer) {
    return plan::Text::of(std::to_string(number));
  }
  if (kind == Kind::boolean) {
    return plan::Text::of(number != 0 ? "true" : "false");
  }
  if (kind != Kind::list) {
    return text;
  }
  plan::Text whole = plan::Text::of("[");
  for (const Value& item : items) {
    whole.append(&item == items.data() ? "" : ", ").append(item.written());
  }
  return whole.append("]");
}

const char* Value::kind_name() const {
  constexpr std::array names = {"a whole number", "true or false", "text", "a fraction or a port",
                                "a list"};
  return names.at(static_cast<std::size_t>(kind));
}

bool are_equal(const Value& left, const Value& right) {
  if (left.kind != right.kind) {
    fail("{} cannot be compared with {}", left.kind_name(), right.kind_name());
  }
  return left.written().symbolic() == right.written().symbolic();
}

}  // namespace infersweep::recipes
