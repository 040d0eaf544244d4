#include <algorithm>

#include "core/utf8.hpp"
#include "jinja/access.hpp"
#include "jinja/interpreter.hpp"
#include "jinja/writing.hpp"

namespace infersweep::jinja {
namespace {

bool uses_variable(Budget& budget, const Node& node, std::string_view name) {
  budget.step();
  return (node.syntax == Syntax::variable && node.name == name) ||
         std::ranges::any_of(node.children,
                             [&](const Node& child) { return uses_variable(budget, child, name); });
}

}  // namespace

void Scope::set(std::string_view name, Value value) {
  if (variables.insert_or_assign(name, std::move(value)).second) {
    charge.add(3 * sizeof(Value));
  }
}

ScopePointer Interpreter::scope_within(const ScopePointer& outer) {
  budget().step(2);
  return std::make_shared<Scope>(budget(), outer);
}

std::string Interpreter::render(const Node& root, const Variables& variables) {
  const ScopePointer scope = scope_within(nullptr);
  for (const auto& [name, value] : variables) {
    scope->variables[name] = value;
  }
  TextBuilder out(budget());
  run(root, scope, out);
  return out.take();
}

Interpreter::Flow Interpreter::run(const Node& node, const ScopePointer& scope, TextBuilder& out) {
  return at_node(node, [&] { return run_statement(node, scope, out); });
}

Interpreter::Flow Interpreter::run_statement(const Node& node, const ScopePointer& scope,
                                             TextBuilder& out) {
  const std::vector<Node>& parts = node.children;
  switch (node.syntax) {
    case Syntax::output:
      write_text(out, evaluate(parts[0], scope));
      break;
    case Syntax::branches:
      for (std::size_t index = 0; index < parts.size(); index += 2) {
        if (evaluate(parts[index], scope).is_true()) {
          return run(parts[index + 1], scope, out);
        }
      }
      break;
    case Syntax::assignment:
      assign(parts[0], evaluate(parts[1], scope), scope);
      break;
    case Syntax::macro: {
      const std::shared_ptr<Macro> macro(
          new Macro{&node, scope, Budget::Charge(&budget(), sizeof(Macro) + sizeof(Scope))});
      scope->set(node.name, {Kind::macro, macro});
      break;
    }
    case Syntax::loop:
      return run_loop(node, scope, out);
    case Syntax::capture:
      return run_capture(node, scope, out);
    case Syntax::scope:
      return run_scope(node, scope, out);
    case Syntax::leave_loop:
      return Flow::leave_loop;
    case Syntax::next_item:
      return Flow::next_item;
    default:
      for (const Node& statement : parts) {
        if (const Flow flow = run(statement, scope, out); flow != Flow::onward) {
          return flow;
        }
      }
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run_loop(const Node& node, const ScopePointer& scope,
                                        TextBuilder& out) {
  const Node& target = node.children[0];
  const Node& condition = node.children[2];
  const auto loop =
      std::make_shared<Loop>(budget(), iterate(budget(), evaluate(node.children[1], scope)));
  const Value loop_value(Kind::loop, loop, loop->source.depth() + 1);
  if (condition.syntax != Syntax::constant || !condition.value.is_true()) {
    // A template may keep `loop` in a namespace, beyond the life of the scope.
    loop->condition = [this, &target, &condition, outer = std::weak_ptr(scope)](const Value& item) {
      if (outer.expired()) {
        fail("using 'loop' after its block has ended is not supported");
      }
      const ScopePointer inner = scope_within(outer.lock());
      assign(target, item, inner);
      return evaluate(condition, inner).is_true();
    };
  }
  // Jinja runs the `else` block unless some turn has reached the end of the loop's block.
  bool has_completed_turn = false;
  Flow flow = Flow::onward;
  for (std::size_t index = 0; flow != Flow::leave_loop && loop->reaches(index + 1); ++index) {
    loop->index = index;
    const ScopePointer inner = scope_within(scope);
    inner->set("loop", loop_value);
    assign(target, loop->source.items()[loop->accepted[index]], inner);
    flow = run(node.children[3], inner, out);
    has_completed_turn = has_completed_turn || flow == Flow::onward;
  }
  return has_completed_turn ? Flow::onward : run(node.children[4], scope_within(scope), out);
}

Interpreter::Flow Interpreter::run_capture(const Node& node, const ScopePointer& scope,
                                           TextBuilder& out) {
  const ScopePointer inner = scope_within(scope);
  TextBuilder text(budget());
  if (const Flow flow = run(node.children[0], inner, text); flow != Flow::onward) {
    return flow;
  }
  inner->set("", text.finish());
  const Value value = evaluate(node.children[1], inner);
  if (node.children.size() > 2) {
    assign(node.children[2], value, scope);
  } else {
    out += value.text();
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run_scope(const Node& node, const ScopePointer& scope,
                                         TextBuilder& out) {
  const ScopePointer inner = scope_within(scope);
  for (const Node& assignment : std::span(node.children).subspan(1)) {
    assign(assignment.children[0], evaluate(assignment.children[1], scope), inner);
  }
  return run(node.children[0], inner, out);
}

void Interpreter::assign(const Node& target, const Value& value, const ScopePointer& scope) {
  budget().scan(target.name.size());
  if (target.syntax == Syntax::variable) {
    scope->set(target.name, value);
  } else if (target.syntax == Syntax::attribute) {
    const Value object = evaluate(target.children[0], scope);
    if (!object.is(Kind::name_space)) {
      object.expected("a namespace to set an attribute of");
    }
    if (target.name.starts_with('_')) {
      fail("the names in a namespace may not start with '_'");
    }
    object.as<Dict>().set(make_string(budget(), target.name), value);
  } else {
    const Value all = iterate(budget(), value);
    if (all.items().size() != target.children.size()) {
      fail("expected {} values to unpack, not {}", target.children.size(), all.items().size());
    }
    for (std::size_t index = 0; index < target.children.size(); ++index) {
      assign(target.children[index], all.items()[index], scope);
    }
  }
}

Value Interpreter::call_macro(const Macro& macro, const Call& call) {
  const Node& definition = *macro.definition;
  if (macro.scope.expired()) {
    fail("calling '{}' after the block that defines it is not supported", definition.name);
  }
  const Node& body = definition.children[0];
  const auto parameters = std::span(definition.children).subspan(1);
  const ScopePointer scope = scope_within(macro.scope.lock());
  budget().step(parameters.size() * (1 + call.named.size()));

  const std::size_t placed = std::min(call.positional.size(), parameters.size());
  for (std::size_t index = 0; index < placed; ++index) {
    scope->set(parameters[index].name, call.positional[index]);
  }
  Items further(call.positional.begin() + static_cast<std::ptrdiff_t>(placed),
                call.positional.end());
  if (!further.empty() && !uses_variable(budget(), body, "varargs")) {
    fail("the macro '{}' takes at most {} arguments", definition.name, parameters.size());
  }
  auto further_named = std::make_shared<Dict>(&budget());
  for (const auto& [name, value] : call.named) {
    const auto parameter = std::ranges::find(parameters.subspan(placed), name, &Node::name);
    if (parameter != parameters.end()) {
      scope->set(parameter->name, value);
    } else if (uses_variable(budget(), body, "kwargs")) {
      further_named->set(make_string(budget(), name), value);
    } else {
      fail("the macro '{}' does not take the argument '{}' here", definition.name, printable(name));
    }
  }
  for (const Node& parameter : parameters) {
    if (!scope->variables.contains(parameter.name)) {
      scope->set(parameter.name,
                 make_undefined(budget(), fmt::format("'{}' is not given", parameter.name)));
      if (parameter.syntax == Syntax::keyword) {
        scope->set(parameter.name, evaluate(parameter.children[0], scope));
      }
    }
  }
  scope->variables.emplace("varargs", make_sequence(budget(), Kind::tuple, std::move(further)));
  scope->variables.emplace("kwargs", make_dict(std::move(further_named)));

  TextBuilder out(budget());
  run(body, scope, out);
  return out.finish();
}

}  // namespace infersweep::jinja
