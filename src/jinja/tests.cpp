// The tests that follow `is`.

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "jinja/builtins.hpp"
#include "jinja/operators.hpp"

namespace infersweep::jinja {
namespace {

template <Kind... kinds>
bool is_of_kind(const Call& call) {
  call.take_no_arguments();
  return (call.input.is(kinds) || ...);
}

template <Kind kind>
bool is_not_of_kind(const Call& call) {
  return !is_of_kind<kind>(call);
}

template <bool truth>
bool is_constant(const Call& call) {
  return is_of_kind<Kind::boolean>(call) && call.input.is_true() == truth;
}

bool is_iterable(const Call& call) {
  return is_of_kind<Kind::undefined, Kind::string, Kind::dict, Kind::loop>(call) ||
         call.input.has_items();
}

bool leaves_remainder(const Call& call, const Value& divisor, int remainder) {
  return are_equal(call.budget(), apply_operator(call.budget(), "%", call.input, divisor),
                   Value::integer(remainder));
}

template <int remainder>
bool has_parity(const Call& call) {
  call.take_no_arguments();
  return leaves_remainder(call, Value::integer(2), remainder);
}

bool is_divisible(const Call& call) {
  return leaves_remainder(call, call.bind(1, "num")[0], 0);
}

/// Whether Python takes two other values for one object depends on how it stores them.
bool is_same(const Call& call) {
  const Value other = call.bind(1, "other")[0];
  if (call.input.kind() != other.kind()) {
    return false;
  }
  if (!other.is(Kind::none) && !other.is(Kind::boolean)) {
    fail("the test 'sameas' is supported only for true, false and none");
  }
  return call.input.is_true() == other.is_true();
}

template <char... symbol>
bool is_related(const Call& call) {
  static constexpr std::array letters{symbol...};
  return compare(call.budget(), {letters.data(), letters.size()}, call.input, call.bind(1, "")[0]);
}

}  // namespace

Test find_test(std::string_view name) {
  using enum Kind;
  static const std::map<std::string_view, Test> tests = {
      {"defined", is_not_of_kind<undefined>},
      {"undefined", is_of_kind<undefined>},
      {"none", is_of_kind<none>},
      {"boolean", is_of_kind<boolean>},
      {"true", is_constant<true>},
      {"false", is_constant<false>},
      {"integer", is_of_kind<integer, big_integer>},
      {"float", is_of_kind<real>},
      {"number", is_of_kind<boolean, integer, big_integer, real>},
      {"string", is_of_kind<string>},
      {"mapping", is_of_kind<dict>},
      {"sequence", is_of_kind<undefined, string, list, tuple, range, dict>},
      {"iterable", is_iterable},
      {"callable", is_of_kind<undefined, loop, macro, function>},
      {"even", has_parity<0>},
      {"odd", has_parity<1>},
      {"divisibleby", is_divisible},
      {"sameas", is_same},
      {"in", is_related<'i', 'n'>},
      {"==", is_related<'=', '='>},
      {"eq", is_related<'=', '='>},
      {"equalto", is_related<'=', '='>},
      {"!=", is_related<'!', '='>},
      {"ne", is_related<'!', '='>},
      {"<", is_related<'<'>},
      {"lt", is_related<'<'>},
      {"lessthan", is_related<'<'>},
      {"<=", is_related<'<', '='>},
      {"le", is_related<'<', '='>},
      {">", is_related<'>'>},
      {"gt", is_related<'>'>},
      {"greaterthan", is_related<'>'>},
      {">=", is_related<'>', '='>},
      {"ge", is_related<'>', '='>}};
  const auto found = tests.find(name);
  if (found == tests.end()) {
    fail("the test '{}' is not supported", printable(name));
  }
  return found->second;
}

}  // namespace infersweep::jinja
