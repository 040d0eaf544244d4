#include "jinja/parser.hpp"

#include <utility>

#include "core/strings.hpp"
#include "jinja/builtins.hpp"
#include "jinja/expression_parser.hpp"

namespace infersweep::jinja {
namespace {

class StatementParser {
 public:
  explicit StatementParser(std::string_view source) : code_(read_tokens(source)) {}

  /// Parses up to the name of one of the tags `ends`, or to the template's end if there are none.
  Node parse_block(std::initializer_list<std::string_view> ends) {
    const ExpressionParser::Descent descent(code_);
    Node block = code_.make(Syntax::block, "");
    while (code_.peek().type != Token::Type::end) {
      if (code_.accept("{{")) {
        code_.adopt(block, code_.make(Syntax::output, "", code_.parse_tuple()));
        code_.expect("}}");
      } else if (!code_.accept("{%")) {
        Node text = code_.make_constant(Value::string(code_.next().text));
        code_.adopt(block, code_.make(Syntax::output, "", std::move(text)));
      } else if (code_.at_any(ends)) {
        return block;
      } else {
        code_.adopt(block, parse_tag());
        code_.expect("%}");
      }
    }
    if (ends.size() > 0) {
      code_.expected(fmt::format("'{}'", *std::prev(ends.end())));
    }
    return block;
  }

 private:
  /// Parses from the closing of a tag up to the name of the one that ends its block.
  Node parse_body(std::initializer_list<std::string_view> ends) {
    code_.accept(":");
    code_.expect("%}");
    return parse_block(ends);
  }

  Node parse_whole_body(std::string_view end, bool is_in_loop) {
    const bool was_in_loop = std::exchange(is_in_loop_, is_in_loop);
    Node block = parse_body({end});
    is_in_loop_ = was_in_loop;
    code_.next();
    return block;
  }

  Node parse_tag() {
    const int line = code_.peek().line;
    Node node = parse_tag_named(code_.expect_name(), line);
    node.line = line;
    return node;
  }

  Node parse_tag_named(const std::string& name, int line) {
    if (name == "if") {
      return parse_if();
    }
    if (name == "for") {
      return parse_for();
    }
    if (name == "set") {
      return parse_set();
    }
    if (name == "macro") {
      return parse_macro();
    }
    if (name == "with") {
      return parse_with();
    }
    if (name == "filter") {
      Node value = parse_block_filters(code_.parse_filter(code_.make(Syntax::variable, "")));
      return code_.make(Syntax::capture, "", parse_whole_body("endfilter", is_in_loop_),
                        std::move(value));
    }
    if (name == "generation") {  // It marks the assistant's text, which matters only in training.
      return code_.make(Syntax::scope, "", parse_whole_body("endgeneration", false));
    }
    if (name == "break" || name == "continue") {
      if (!is_in_loop_) {
        throw LineError(line, fmt::format("'{}' is not within a loop", name));
      }
      return code_.make(name == "break" ? Syntax::leave_loop : Syntax::next_item, "");
    }
    const bool is_stray = name.starts_with("end") || is_among(name, {"else", "elif"});
    throw LineError(
        line, fmt::format("the tag '{}' is {}", name, is_stray ? "unexpected" : "not supported"));
  }

  Node parse_if() {
    Node node = code_.make(Syntax::branches, "");
    do {
      code_.adopt(node, code_.parse_tuple(false));
      code_.adopt(node, parse_body({"elif", "else", "endif"}));
    } while (code_.accept("elif"));
    if (code_.next().text == "else") {
      code_.adopt(node, code_.make_constant(Value::boolean(true)));
      code_.adopt(node, parse_whole_body("endif", is_in_loop_));
    }
    return node;
  }

  Node parse_for() {
    Node node = code_.make(Syntax::loop, "", parse_targets());
    code_.expect("in");
    code_.adopt(node, code_.parse_tuple(false));
    code_.adopt(node, code_.accept("if") ? code_.parse_expression()
                                         : code_.make_constant(Value::boolean(true)));
    if (code_.at("recursive")) {
      code_.reject("'recursive' loops are not supported");
    }
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    code_.adopt(node, parse_body({"else", "endfor"}));
    is_in_loop_ = was_in_loop;
    code_.adopt(node, code_.next().text == "else" ? parse_whole_body("endfor", is_in_loop_)
                                                  : code_.make(Syntax::block, ""));
    return node;
  }

  Node parse_set() {
    Node target;
    if (code_.at(".", 1)) {
      Node object = parse_variable();
      code_.next();
      target = code_.make(Syntax::attribute, code_.expect_name(), std::move(object));
    } else {
      target = parse_targets();
    }
    if (code_.accept("=")) {
      return code_.make(Syntax::assignment, "", std::move(target), code_.parse_tuple());
    }
    Node value = parse_block_filters(code_.make(Syntax::variable, ""));
    return code_.make(Syntax::capture, "", parse_whole_body("endset", is_in_loop_),
                      std::move(value), std::move(target));
  }

  Node parse_block_filters(Node value) {
    while (code_.accept("|")) {
      value = code_.parse_filter(std::move(value));
    }
    return value;
  }

  Node parse_macro() {
    Node node = code_.make(Syntax::macro, parse_variable().name, Node());
    code_.expect("(");
    while (!code_.accept(")")) {
      Node parameter = parse_variable();
      if (code_.accept("=")) {
        parameter = code_.make(Syntax::keyword, parameter.name, code_.parse_expression());
      } else if (node.children.back().syntax == Syntax::keyword) {
        code_.expected("a default for this parameter too");
      }
      code_.adopt(node, std::move(parameter));
      if (!code_.at(")")) {
        code_.expect(",");
      }
    }
    adopt_first(node, parse_whole_body("endmacro", false));
    return node;
  }

  Node parse_with() {
    Node node = code_.make(Syntax::scope, "", Node());
    while (!code_.at("%}")) {
      if (node.children.size() > 1) {
        code_.expect(",");
      }
      Node target = parse_targets();
      code_.expect("=");
      code_.adopt(node,
                  code_.make(Syntax::assignment, "", std::move(target), code_.parse_expression()));
    }
    adopt_first(node, parse_whole_body("endwith", is_in_loop_));
    return node;
  }

  /// Puts a block in the place of the empty one with which `parent` was made.
  void adopt_first(Node& parent, Node block) const {
    code_.adopt(parent, std::move(block));
    std::swap(parent.children.front(), parent.children.back());
    parent.children.pop_back();
  }

  Node parse_variable() {
    if (code_.at_any({"true", "True", "false", "False", "none", "None"})) {
      code_.expected("a variable");
    }
    return code_.make(Syntax::variable, code_.expect_name());
  }

  Node parse_targets() {
    const ExpressionParser::Descent descent(code_);
    const auto parse_one = [&] {
      if (!code_.accept("(")) {
        return parse_variable();
      }
      Node inner = parse_targets();
      code_.expect(")");
      return inner;
    };
    Node first = parse_one();
    if (!code_.at(",")) {
      return first;
    }
    Node tuple = code_.make(Syntax::tuple, "", std::move(first));
    while (code_.accept(",") && !code_.at(")")) {
      code_.adopt(tuple, parse_one());
    }
    return tuple;
  }

  ExpressionParser code_;
  bool is_in_loop_ = false;
};

void check_unconditional_names(const Node& node) {
  if (node.syntax == Syntax::branches || node.syntax == Syntax::choice) {
    return;
  }
  try {
    if (node.syntax == Syntax::filter) {
      find_filter(node.name);
    } else if (node.syntax == Syntax::test) {
      find_test(node.name);
    }
  } catch (const Error& error) {
    throw LineError(node.line, error.what());
  }
  for (const Node& child : node.children) {
    check_unconditional_names(child);
  }
}

}  // namespace

Node parse_template(std::string_view source) {
  Node root = StatementParser(source).parse_block({});
  check_unconditional_names(root);
  return root;
}

}  // namespace infersweep::jinja
