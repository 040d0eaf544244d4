#include "recipes/evaluate.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "recipes/value.hpp"

namespace infersweep::recipes {
namespace {

constexpr std::size_t max_list_items = 4096;

/// The kinds are right, and these values have no result.
class BadValue : public Error {
 public:
  using Error::Error;
};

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

Value ratio(const Arguments& given) {
  const auto dividend = static_cast<double>(given[0].integer("ratio()"));
  const auto divisor = static_cast<double>(given[1].integer("ratio()"));
  if (divisor == 0) {
    fail("ratio() cannot divide by zero");
  }
  return {.kind = Value::Kind::numeral,
          .text = plan::Text::of(fmt::format("{:.6g}", dividend / divisor))};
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
                                  Function{"ratio", 2, Value::Kind::numeral, ratio},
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

Value call_function(const std::string& name, const std::vector<Value>& arguments) {
  const Function& function = function_named(name);
  if (arguments.size() != function.arguments) {
    fail("{}() takes {}, not {}", name, count_of(function.arguments, "argument"), arguments.size());
  }
  return function.call(arguments);
}

/// The function must exist.
Value::Kind result_kind_of(const std::string& name) {
  return function_named(name).result;
}

using Kind = Expression::Kind;

bool is_constant(const Expression& expression) {
  return expression.kind != Kind::variable && std::ranges::all_of(expression.operands, is_constant);
}

Value sum_of(Value left, const Value& right) {
  if (left.kind != right.kind) {
    fail("'+' cannot add {} to {}", right.kind_name(), left.kind_name());
  }
  left.text.append(right.text);
  left.items.insert(left.items.end(), right.items.begin(), right.items.end());
  if (left.items.size() > max_list_items || left.text.parts.size() > max_list_items) {
    fail("'+' makes more than {} items", max_list_items);
  }
  return left;
}

std::int64_t calculate(char sign, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  if (sign == '/' || sign == '%') {
    if (right == 0) {
      fail<BadValue>("division by zero");
    }
    // Towards minus infinity, as in Python.
    const std::int64_t rest = left % right;
    const bool is_past = rest != 0 && (rest < 0) != (right < 0);
    return sign == '/' ? left / right - (is_past ? 1 : 0) : rest + (is_past ? right : 0);
  }
  const bool overflows = sign == '*'   ? __builtin_mul_overflow(left, right, &result)
                         : sign == '+' ? __builtin_add_overflow(left, right, &result)
                                       : __builtin_sub_overflow(left, right, &result);
  if (overflows || result == INT64_MIN) {
    fail<BadValue>("{} {} {} does not fit in 64 bits", left, sign, right);
  }
  return result;
}

Value operate(const std::string& name, const Value& left, const Value& right) {
  const std::string user = "'" + name + "'";
  if (name == "==" || name == "!=") {
    return Value::of_boolean(are_equal(left, right) == (name == "=="));
  }
  if (name == "in") {
    const auto is_left = [&](const Value& item) { return are_equal(left, item); };
    return Value::of_boolean(std::ranges::count_if(right.list(user), is_left) > 0);
  }
  if (name == "+" && (left.kind == Value::Kind::text || left.kind == Value::Kind::list)) {
    return sum_of(left, right);
  }
  const std::int64_t first = left.integer(user);
  const std::int64_t second = right.integer(user);
  if (name.starts_with('<') || name.starts_with('>')) {
    return Value::of_boolean(first == second ? name.ends_with('=')
                                             : (first < second) == name.starts_with('<'));
  }
  return Value::of_integer(calculate(name.front(), first, second));
}

Value evaluate_logic(const Expression& expression, Context& context) {
  const auto truth_of = [&](const Expression& operand) {
    return evaluate(operand, context).boolean("'" + expression.name + "'");
  };
  const bool first = truth_of(expression.operands.front());
  if (expression.name == "not") {
    return Value::of_boolean(!first);
  }
  const bool is_settled = first == (expression.name == "or") && !context.is_trial();
  return Value::of_boolean(is_settled ? first : truth_of(expression.operands.back()));
}

Value evaluate_choice(const std::vector<Expression>& operands, Context& context) {
  if (operands.size() != 3) {
    fail("if() takes a condition and two values");
  }
  const bool holds = evaluate(operands[0], context).boolean("if()");
  Value chosen = evaluate(operands[holds ? 1 : 2], context);
  if (context.is_trial()) {
    if (const Value other = evaluate(operands[holds ? 2 : 1], context); other.kind != chosen.kind) {
      fail("if() gives {} or else {}", chosen.kind_name(), other.kind_name());
    }
  }
  return chosen;
}

}  // namespace

Value evaluate(const Expression& expression, Context& context) {
  const std::string& name = expression.name;
  if (expression.kind == Kind::constant) {
    return expression.constant;
  }
  if (expression.kind == Kind::variable) {
    return context.look_up(name);
  }
  if (expression.kind == Kind::operation && is_among(name, {"and", "or", "not"})) {
    return evaluate_logic(expression, context);
  }
  if (name == "if") {
    return evaluate_choice(expression.operands, context);
  }
  auto values = to_vector(expression.operands,
                          [&](const Expression& operand) { return evaluate(operand, context); });
  if (expression.kind == Kind::list) {
    return Value::of_list(std::move(values));
  }
  const bool is_call = expression.kind == Kind::call;
  try {
    return is_call ? call_function(name, values) : operate(name, values[0], values[1]);
  } catch (const BadValue&) {
    const bool is_certain =
        is_constant(is_among(name, {"/", "%"}) ? expression.operands.back() : expression);
    if (!context.is_trial() || is_certain) {
      throw;
    }
    return {is_call ? result_kind_of(name) : Value::Kind::integer};
  }
}

}  // namespace infersweep::recipes
