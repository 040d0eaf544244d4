#pragma once

#include <map>
#include <memory>
#include <string>

#include "jinja/builtins.hpp"
#include "jinja/syntax.hpp"

namespace infersweep::jinja {

/// The variables of the template, of one turn of a loop, or of one call of a macro.
struct Scope {
  Scope(Budget& budget, std::shared_ptr<Scope> outer) : charge(&budget), parent(std::move(outer)) {}

  /// `name` must outlive the scope.
  void set(std::string_view name, Value value);

  Budget::Charge charge;
  std::shared_ptr<Scope> parent;
  std::map<std::string_view, Value> variables;
};

using ScopePointer = std::shared_ptr<Scope>;

/// The contents of a macro.
struct Macro {
  const Node* definition;
  std::weak_ptr<Scope> scope;  ///< That scope holds the macro, so owning it would make a cycle.
  Budget::Charge charge;
};

/// Renders one template once. statements.cpp runs the tags, and expressions.cpp the rest.
class Interpreter {
 public:
  Interpreter(const Limits& limits, const std::tm& now) : runtime_{Budget(limits), now} {}

  /// Throws a LineError.
  std::string render(const Node& root, const Variables& variables);

 private:
  enum class Flow : std::uint8_t { onward, leave_loop, next_item };

  /// Does the work of a node one level deeper, and gives any Error the node's line.
  template <class Work>
  auto at_node(const Node& node, const Work& work) {
    try {
      const Budget::Level level(budget());
      budget().step(node.name.size() / 16);
      return work();
    } catch (const LineError&) {
      throw;
    } catch (const Error& error) {
      throw LineError(node.line, error.what());
    }
  }

  Budget& budget() { return runtime_.budget; }
  ScopePointer scope_within(const ScopePointer& outer);

  Flow run(const Node& node, const ScopePointer& scope, TextBuilder& out);
  Flow run_statement(const Node& node, const ScopePointer& scope, TextBuilder& out);
  Flow run_loop(const Node& node, const ScopePointer& scope, TextBuilder& out);
  Flow run_capture(const Node& node, const ScopePointer& scope, TextBuilder& out);
  Flow run_scope(const Node& node, const ScopePointer& scope, TextBuilder& out);
  void assign(const Node& target, const Value& value, const ScopePointer& scope);
  Value call_macro(const Macro& macro, const Call& call);

  Value evaluate(const Node& node, const ScopePointer& scope);
  Value evaluate_expression(const Node& node, const ScopePointer& scope);
  Value look_up(std::string_view name, const Scope& scope);
  Value evaluate_collection(const Node& node, const ScopePointer& scope);
  Value evaluate_operands(const Node& node, const ScopePointer& scope);
  Value evaluate_comparison(const Node& node, const ScopePointer& scope);
  Value evaluate_call(const Node& node, const ScopePointer& scope);

  Runtime runtime_;
};

}  // namespace infersweep::jinja
