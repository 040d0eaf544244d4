#include "recipes/functions.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::recipes {
namespace {

using Arguments = std::vector<Value>;
constexpr std::int64_t largest_bound = std::int64_t{1} << 40;

/// So that no sum of two can overflow.
std::int64_t bounded(const Value& value, const char* user, std::int64_t lowest) {
  const std::int64_t number = value.integer(user);
  if (number < lowest || number > largest_bound) {
    fail<BadValue>("{} needs a number from {} to {}, and gets {}", user, lowest, largest_bound,
                   number);
  }
  return number;
}

Value smaller(const Arguments& given) {
  return Value::of_integer(std::min(given[0].integer("min()"), given[1].integer("min()")));
}

Value larger(const Arguments& given) {
  return Value::of_integer(std::max(given[0].integer("max()"), given[1].integer("max()")));
}

Value round_up(const Arguments& given) {
  const std::int64_t number = bounded(given[0], "round-up()", 0);
  const std::int64_t step = bounded(given[1], "round-up()", 1);
  return Value::of_integer((number + step - 1) / step * step);
}

Value range(const Arguments& given) {
  const std::int64_t first = bounded(given[0], "range()", 0);
  const std::int64_t last = bounded(given[1], "range()", -1);
  const std::int64_t step = bounded(given[2], "range()", 1);
  if ((last - first) / step >= static_cast<std::int64_t>(max_list_items)) {
    fail<BadValue>("range() makes more than {} items", max_list_items);
  }
  Arguments items;
  for (std::int64_t number = first; number <= last; number += step) {
    items.push_back(Value::of_integer(number));
  }
  return Value::of_list(std::move(items));
}

Value doublings(const Arguments& given) {
  const std::int64_t last = bounded(given[1], "doublings()", 0);
  Arguments items;
  for (std::int64_t number = bounded(given[0], "doublings()", 1); number <= last; number *= 2) {
    items.push_back(Value::of_integer(number));
  }
  return Value::of_list(std::move(items));
}

Value distinct(const Arguments& given) {
  std::set<std::string> seen;
  Arguments items;
  for (const Value& item : given[0].list("distinct()")) {
    if (seen.insert(item.written().symbolic()).second) {
      items.push_back(item);
    }
  }
  return Value::of_list(std::move(items));
}

Value count(const Arguments& given) {
  return Value::of_integer(std::ssize(given[0].list("count()")));
}

Value joined(const Arguments& given) {
  const std::string separator = given[1].string("join()");
  Value whole;
  for (const Value& item : given[0].list("join()")) {
    whole.text.append(&item == given[0].items.data() ? "" : separator).append(item.written());
  }
  return whole;
}

Value matches(const Arguments& given) {
  const std::string text = given[0].string("matches()");
  const std::string pattern = given[1].string("matches()");
  return Value::of_boolean(matches_wildcards(pattern, text));
}

Value left(const Arguments& given) {
  return Value::of_text(given[0].string("left()").substr(0, bounded(given[1], "left()", 0)));
}

Value as_text(const Arguments& given) {
  return {.text = given[0].written()};
}

Value as_json(const Arguments& given) {
  static_cast<void>(given[0].string("json()"));
  return {.text = given[0].text.in_json_quotes()};
}

struct Function {
  const char* name;
  std::size_t arguments;
  Value::Kind result;
  Value (*call)(const Arguments&);
};

constexpr std::array functions = {Function{"min", 2, Value::Kind::integer, smaller},
                                  Function{"max", 2, Value::Kind::integer, larger},
                                  Function{"round-up", 2, Value::Kind::integer, round_up},
                                  Function{"range", 3, Value::Kind::list, range},
                                  Function{"doublings", 2, Value::Kind::list, doublings},
                                  Function{"distinct", 1, Value::Kind::list, distinct},
                                  Function{"count", 1, Value::Kind::integer, count},
                                  Function{"join", 2, Value::Kind::text, joined},
                                  Function{"matches", 2, Value::Kind::boolean, matches},
                                  Function{"text", 1, Value::Kind::text, as_text},
                                  Function{"json", 1, Value::Kind::text, as_json},
                                  Function{"left", 2, Value::Kind::text, left}};

const Function& function_named(const std::string& name) {
  std::vector<std::string> names = {"if"};
  for (const Function& function : functions) {
    if (name == function.name) {
      return function;
    }
    names.emplace_back(function.name);
  }
  fail("there is no function '{}'; there are {}", printable(name), join(names, ", "));
}

}  // namespace

Value call_function(const std::string& name, const std::vector<Value>& arguments) {
  const Function& function = function_named(name);
  if (arguments.size() != function.arguments) {
    fail("{}() takes {}, not {}", name, count_of(function.arguments, "argument"), arguments.size());
  }
  return function.call(arguments);
}

Value::Kind result_kind_of(const std::string& name) {
  return function_named(name).result;
}

}  // namespace infersweep::recipes
