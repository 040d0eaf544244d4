#include "jinja/value.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/error.hpp"
#include "jinja/payloads.hpp"

namespace infersweep::jinja {

Value::Value(Kind kind, std::shared_ptr<void> payload, int depth)
    : kind_(kind), depth_(depth), payload_(std::move(payload)) {
  // Values are compared, written and destroyed by recursion.
  if (depth > max_nesting) {
    fail("a value nests more than {} levels deep", max_nesting);
  }
}

Value Value::boolean(bool truth) {
  Value value = integer(truth ? 1 : 0);
  value.kind_ = Kind::boolean;
  return value;
}

Value Value::integer(std::int64_t number) {
  Value value;
  value.kind_ = Kind::integer;
  value.bits_ = number;
  return value;
}

Value Value::real(double number) {
  Value value = integer(std::bit_cast<std::int64_t>(number));
  value.kind_ = Kind::real;
  return value;
}

Value Value::string(std::string text) {
  return {Kind::string, std::make_shared<Text>(nullptr, std::move(text), false)};
}

Value Value::list(Items items) {
  const int depth = items.empty() ? 0 : std::ranges::max(items, {}, &Value::depth).depth();
  return {Kind::list, std::make_shared<Sequence>(nullptr, std::move(items)), depth + 1};
}

Value Value::dict(const Variables& members) {
  auto dict = std::make_shared<Dict>(nullptr);
  for (const auto& [key, value] : members) {
    dict->set(string(key), value);
  }
  return make_dict(std::move(dict));
}

bool Value::is_true() const {
  if (is_number()) {
    return number() != 0;
  }
  if (is(Kind::string)) {
    return !text().empty();
  }
  if (is(Kind::dict)) {
    return !members().entries().empty();
  }
  return has_items() && !is(Kind::generator) ? !items().empty() : is_present();
}

std::int64_t Value::whole() const {
  if (!is_whole()) {
    expected("a whole number");
  }
  return bits_;
}

double Value::number() const {
  if (!is_number()) {
    expected("a number");
  }
  return is_whole() ? static_cast<double>(bits_) : std::bit_cast<double>(bits_);
}

const std::string& Value::text() const {
  if (!is(Kind::string)) {
    expected("a string");
  }
  return as<Text>().bytes;
}

const Items& Value::items() const {
  if (!has_items()) {
    expected("a list");
  }
  return as<Sequence>().items;
}

const Dict& Value::members() const {
  if (!is(Kind::dict)) {
    expected("a dictionary");
  }
  return as<Dict>();
}

Value Value::operator[](std::string_view key) const {
  const Value* member = members().find(key);
  return member == nullptr ? Value() : *member;
}

std::string_view Value::description() const {
  static constexpr std::array<std::string_view, 17> descriptions = {"an undefined value",
                                                                    "none",
                                                                    "a boolean",
                                                                    "a whole number",
                                                                    "a number of over 64 bits",
                                                                    "a real number",
                                                                    "a string",
                                                                    "a list",
                                                                    "a tuple",
                                                                    "a range",
                                                                    "a dictionary's view",
                                                                    "a generator",
                                                                    "a dictionary",
                                                                    "a namespace",
                                                                    "a loop",
                                                                    "a macro",
                                                                    "a function"};
  return descriptions.at(static_cast<std::size_t>(kind_));
}

void Value::expected(std::string_view what) const {
  if (!is_defined() && payload_) {
    throw Error(as<Text>().bytes);
  }
  fail("expected {}, not {}", what, description());
}

}  // namespace infersweep::jinja
