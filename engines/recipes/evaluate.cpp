#include "recipes/evaluate.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "recipes/functions.hpp"

namespace infersweep::recipes {
namespace {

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
  std::vector<Value> values;
  values.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) {
    values.push_back(evaluate(operand, context));
  }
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
