#include <algorithm>
#include <compare>

#include "core/error.hpp"
#include "jinja/access.hpp"
#include "jinja/operators.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

/// A long double holds every whole number of 64 bits, which a double does not.
long double exact_number(const Value& value) {
  return value.is_whole() ? static_cast<long double>(value.whole()) : value.number();
}

std::partial_ordering order_of(Budget& budget, const Value& left, const Value& right) {
  if (left.is_number() && right.is_number()) {
    return exact_number(left) <=> exact_number(right);
  }
  if (left.is(Kind::string) && right.is(Kind::string)) {
    budget.scan(std::min(left.text().size(), right.text().size()));
    return left.text() <=> right.text();
  }
  if (left.kind() != right.kind() || !(left.is(Kind::list) || left.is(Kind::tuple))) {
    require_defined(left);
    require_defined(right);
    fail("cannot order {} and {}", left.description(), right.description());
  }
  const auto [one, other] = std::ranges::mismatch(left.items(), right.items(),
                                                  std::bind_front(are_equal, std::ref(budget)));
  if (one == left.items().end() || other == right.items().end()) {
    return left.items().size() <=> right.items().size();
  }
  return order_of(budget, *one, *other);
}

bool holds(Budget& budget, const Value& whole, const Value& part) {
  if (whole.is(Kind::string)) {
    budget.scan(4 * whole.text().size());
    return find_text(whole.text(), part.text()) != std::string_view::npos;
  }
  if (whole.is(Kind::dict)) {
    return find_member(budget, whole.members(), part) != nullptr;
  }
  const auto matches = [&](const Value& item) { return are_equal(budget, item, part); };
  if (whole.is(Kind::generator)) {
    auto& generator = whole.as<Sequence>();
    while (generator.consumed < generator.items.size()) {
      if (matches(generator.items[generator.consumed++])) {
        return true;
      }
    }
    return false;
  }
  return std::ranges::any_of(iterate(budget, whole).items(), matches);
}

bool have_equal_members(Budget& budget, const Dict& left, const Dict& right) {
  return left.entries().size() == right.entries().size() &&
         std::ranges::all_of(left.entries(), [&](const auto& entry) {
           const Value* other = find_member(budget, right, entry.first);
           return other != nullptr && are_equal(budget, entry.second, *other);
         });
}

}  // namespace

bool are_equal(Budget& budget, const Value& left, const Value& right) {
  budget.step();
  if (left.is_number() && right.is_number()) {
    return exact_number(left) == exact_number(right);
  }
  if (left.kind() != right.kind()) {
    return false;
  }
  switch (left.kind()) {
    case Kind::undefined:
      return true;
    case Kind::string:
    case Kind::big_integer:
      budget.scan(std::min(left.as<Text>().bytes.size(), right.as<Text>().bytes.size()));
      return left.as<Text>().bytes == right.as<Text>().bytes;
    case Kind::list:
    case Kind::tuple:
    case Kind::range:
      return std::ranges::equal(left.items(), right.items(),
                                std::bind_front(are_equal, std::ref(budget)));
    case Kind::dict:
      return have_equal_members(budget, left.members(), right.members());
    case Kind::view:
    case Kind::function:
      fail("comparing {} with another is not supported", left.description());
    default:
      return left.address() == right.address();
  }
}

bool compare(Budget& budget, std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "==" || symbol == "!=") {
    return are_equal(budget, left, right) == (symbol == "==");
  }
  if (symbol.ends_with("in")) {
    return holds(budget, right, left) == (symbol == "in");
  }
  const std::partial_ordering order = order_of(budget, left, right);
  return (symbol.starts_with('<') ? std::is_lt(order) : std::is_gt(order)) ||
         (symbol.ends_with('=') && std::is_eq(order));
}

}  // namespace infersweep::jinja
