#include "jinja/access.hpp"
#include "jinja/interpreter.hpp"
#include "jinja/operators.hpp"

namespace infersweep::jinja {
namespace {

/// Adds a dictionary's members or any other items to a call's arguments, and returns their number.
std::size_t unpack_into(Call& call, const Value& source, bool as_named) {
  if (as_named) {
    for (const auto& [key, value] : source.members().entries()) {
      call.budget().scan(key.text().size());
      call.named.emplace_back(key.text(), value);
    }
    return length_of(source);
  }
  const Value all = iterate(call.budget(), source);
  call.positional.insert(call.positional.end(), all.items().begin(), all.items().end());
  return all.items().size();
}

}  // namespace

Value Interpreter::evaluate(const Node& node, const ScopePointer& scope) {
  return at_node(node, [&] { return evaluate_expression(node, scope); });
}

Value Interpreter::evaluate_expression(const Node& node, const ScopePointer& scope) {
  const std::vector<Node>& parts = node.children;
  switch (node.syntax) {
    case Syntax::constant:
      return node.value;
    case Syntax::variable:
      return look_up(node.name, *scope);
    case Syntax::list:
    case Syntax::tuple:
    case Syntax::dict:
      return evaluate_collection(node, scope);
    case Syntax::call:
    case Syntax::filter:
    case Syntax::test:
      return evaluate_call(node, scope);
    case Syntax::comparison:
      return evaluate_comparison(node, scope);
    case Syntax::conjunction:
    case Syntax::disjunction: {
      Value left = evaluate(parts[0], scope);
      const bool decides = left.is_true() == (node.syntax == Syntax::disjunction);
      return decides ? std::move(left) : evaluate(parts[1], scope);
    }
    case Syntax::choice:
      if (evaluate(parts[1], scope).is_true()) {
        return evaluate(parts[0], scope);
      }
      return parts.size() > 2 ? evaluate(parts[2], scope)
                              : make_undefined(budget(), "an 'if' without 'else' has no value");
    default:
      return evaluate_operands(node, scope);
  }
}

Value Interpreter::look_up(std::string_view name, const Scope& scope) {
  for (const Scope* each = &scope; each != nullptr; each = each->parent.get()) {
    if (const auto found = each->variables.find(name); found != each->variables.end()) {
      return found->second;
    }
    budget().scan(name.size());
  }
  if (const auto found = global_functions().find(name); found != global_functions().end()) {
    return make_function(budget(), found->first);
  }
  return make_undefined(budget(), fmt::format("'{}' is undefined", name));
}

Value Interpreter::evaluate_collection(const Node& node, const ScopePointer& scope) {
  const Budget::Charge charge(&budget(), node.children.size() * sizeof(Value));
  Items items;
  items.reserve(node.children.size());
  for (const Node& child : node.children) {
    items.push_back(evaluate(child, scope));
  }
  if (node.syntax != Syntax::dict) {
    const Kind kind = node.syntax == Syntax::list ? Kind::list : Kind::tuple;
    return make_sequence(budget(), kind, std::move(items));
  }
  auto members = std::make_shared<Dict>(&budget());
  for (std::size_t index = 0; index < items.size(); index += 2) {
    members->set(items[index], items[index + 1]);
  }
  return make_dict(std::move(members));
}

/// Evaluates a node that needs all of its children, from left to right.
Value Interpreter::evaluate_operands(const Node& node, const ScopePointer& scope) {
  std::array<Value, 4> operands;
  for (std::size_t index = 0; index < node.children.size(); ++index) {
    operands.at(index) = evaluate(node.children[index], scope);
  }
  const Value& first = operands[0];
  switch (node.syntax) {
    case Syntax::attribute:
      return get_attribute(budget(), first, node.name);
    case Syntax::subscript:
      return get_item(budget(), first, operands[1]);
    case Syntax::slice:
      return get_slice(budget(), first, operands[1], operands[2], operands[3]);
    case Syntax::negation:
      return Value::boolean(!first.is_true());
    case Syntax::sign:
      if (!first.is_number()) {
        first.expected("a number");
      }
      return apply_operator(budget(), "*", first, Value::integer(node.name == "-" ? -1 : 1));
    default:
      return apply_operator(budget(), node.name, first, operands[1]);
  }
}

Value Interpreter::evaluate_comparison(const Node& node, const ScopePointer& scope) {
  Value left = evaluate(node.children[0], scope);
  for (const Node& link : std::span(node.children).subspan(1)) {
    Value right = evaluate(link.children[0], scope);
    if (!compare(budget(), link.name, left, right)) {
      return Value::boolean(false);
    }
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Interpreter::evaluate_call(const Node& node, const ScopePointer& scope) {
  Items unpacked;  // The names of the arguments may point into these.
  Budget::Charge charge(&budget(), 2 * node.children.size() * sizeof(Value));
  Call call{.runtime = runtime_, .name = node.name, .input = evaluate(node.children[0], scope)};
  for (const Node& argument : std::span(node.children).subspan(1)) {
    if (argument.syntax == Syntax::keyword) {
      budget().scan(argument.name.size());
      call.named.emplace_back(argument.name, evaluate(argument.children[0], scope));
    } else if (argument.syntax == Syntax::unpacking) {
      const Value& source = unpacked.emplace_back(evaluate(argument.children[0], scope));
      charge.add(2 * sizeof(Value) * unpack_into(call, source, argument.name == "**"));
    } else {
      call.positional.push_back(evaluate(argument, scope));
    }
  }
  if (node.syntax == Syntax::filter) {
    return find_filter(node.name)(call);
  }
  if (node.syntax == Syntax::test) {
    return Value::boolean(find_test(node.name)(call));
  }
  const Value callee = call.input;
  if (callee.is(Kind::macro)) {
    return call_macro(callee.as<Macro>(), call);
  }
  if (!callee.is(Kind::function)) {
    callee.expected("a function or a macro");
  }
  const auto& function = callee.as<Function>();
  call.name = function.name;
  call.input = function.object;
  return find_function(function)(call);
}

}  // namespace infersweep::jinja
