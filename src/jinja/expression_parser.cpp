#include "jinja/expression_parser.hpp"

#include <algorithm>
#include <array>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "jinja/budget.hpp"

namespace infersweep::jinja {
namespace {

/// Each row binds more tightly than the one before. In Jinja all of them group from the left.
constexpr std::array<std::array<std::string_view, 4>, 4> binary_levels = {
    {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}};

}  // namespace

ExpressionParser::Descent::Descent(ExpressionParser& parser) : parser_(parser) {
  if (parser.depth_ >= max_nesting) {
    parser.reject(fmt::format("the template nests more than {} levels deep", max_nesting));
  }
  ++parser.depth_;
}

const Token& ExpressionParser::peek(std::size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& ExpressionParser::next() {
  const Token& token = peek();
  position_ = std::min(position_ + 1, tokens_.size() - 1);
  return token;
}

int ExpressionParser::latest_line() const {
  return tokens_[position_ > 0 ? position_ - 1 : 0].line;
}

bool ExpressionParser::at(std::string_view word, std::size_t ahead) const {
  const Token& token = peek(ahead);
  return (token.type == Token::Type::name || token.type == Token::Type::symbol) &&
         token.text == word;
}

bool ExpressionParser::at_any(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words, [&](std::string_view word) { return at(word); });
}

bool ExpressionParser::accept(std::string_view word) {
  const bool is_there = at(word);
  position_ += is_there ? 1 : 0;
  return is_there;
}

void ExpressionParser::expect(std::string_view word) {
  if (!accept(word)) {
    expected(fmt::format("'{}'", word));
  }
}

std::string ExpressionParser::expect_name() {
  if (peek().type != Token::Type::name) {
    expected("a name");
  }
  return next().text;
}

void ExpressionParser::expected(std::string_view what) const {
  reject(peek().type == Token::Type::end
             ? fmt::format("expected {}, not the end of the template", what)
             : fmt::format("expected {}, not '{}'", what, printable(peek().text, 40)));
}

void ExpressionParser::reject(std::string_view problem) const {
  throw LineError(peek().line, problem);
}

Node ExpressionParser::make_constant(Value value) const {
  return {.syntax = Syntax::constant, .line = latest_line(), .value = std::move(value)};
}

void ExpressionParser::adopt(Node& parent, Node child) const {
  // A chain of operators makes a deep tree although the parser does not recurse.
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > max_nesting) {
    reject(fmt::format("the template nests more than {} levels deep", max_nesting));
  }
  parent.children.push_back(std::move(child));
}

Node ExpressionParser::parse_tuple(bool takes_choices) {
  Node first = takes_choices ? parse_expression() : parse_or();
  if (!at(",")) {
    return first;
  }
  Node tuple = make(Syntax::tuple, "", std::move(first));
  while (accept(",") && !at_any({"}}", "%}", ")"})) {
    adopt(tuple, takes_choices ? parse_expression() : parse_or());
  }
  return tuple;
}

Node ExpressionParser::parse_expression() {
  const Descent descent(*this);
  Node node = parse_or();
  while (accept("if")) {
    node = make(Syntax::choice, "", std::move(node), parse_or());
    if (accept("else")) {
      adopt(node, parse_expression());
    }
  }
  return node;
}

Node ExpressionParser::parse_or() {
  Node node = parse_and();
  while (accept("or")) {
    node = make(Syntax::disjunction, "", std::move(node), parse_and());
  }
  return node;
}

Node ExpressionParser::parse_and() {
  Node node = parse_not();
  while (accept("and")) {
    node = make(Syntax::conjunction, "", std::move(node), parse_not());
  }
  return node;
}

Node ExpressionParser::parse_not() {
  if (!accept("not")) {
    return parse_comparison();
  }
  const Descent descent(*this);
  return make(Syntax::negation, "", parse_not());
}

Node ExpressionParser::parse_comparison() {
  Node chain = make(Syntax::comparison, "");
  adopt(chain, parse_binary(0));
  while (at_any({"==", "!=", "<", "<=", ">", ">=", "in"}) || (at("not") && at("in", 1))) {
    const std::string prefix = accept("not") ? "not " : "";
    const std::string name = prefix + next().text;
    chain.line = latest_line();
    adopt(chain, make(Syntax::keyword, name, parse_binary(0)));
  }
  return chain.children.size() == 1 ? std::move(chain.children.front()) : std::move(chain);
}

Node ExpressionParser::parse_binary(std::size_t level) {
  if (level == binary_levels.size()) {
    return parse_filters_and_tests(parse_unary());
  }
  Node node = parse_binary(level + 1);
  while (std::ranges::any_of(binary_levels[level], [&](auto symbol) { return at(symbol); })) {
    node = make(Syntax::binary, next().text, std::move(node));
    adopt(node, parse_binary(level + 1));
  }
  return node;
}

Node ExpressionParser::parse_unary() {
  if (!at_any({"-", "+"})) {
    return parse_postfix(parse_primary());
  }
  const Descent descent(*this);
  const std::string sign = next().text;
  return make(Syntax::sign, sign, parse_unary());
}

Node ExpressionParser::parse_primary() {
  if (at_any({"true", "True", "false", "False"})) {
    return make_constant(Value::boolean(is_among(next().text, {"true", "True"})));
  }
  if (accept("none") || accept("None")) {
    return make_constant(Value::none());
  }
  if (peek().type == Token::Type::name) {
    return make(Syntax::variable, next().text);
  }
  if (peek().type == Token::Type::number) {
    return make_constant(next().number);
  }
  if (peek().type != Token::Type::string) {
    return parse_brackets();
  }
  std::string text;
  while (peek().type == Token::Type::string) {
    text += next().text;
  }
  return make_constant(Value::string(std::move(text)));
}

Node ExpressionParser::parse_brackets() {
  if (accept("(")) {
    Node node = at(")") ? make(Syntax::tuple, "") : parse_tuple();
    expect(")");
    return node;
  }
  if (!at_any({"[", "{"})) {
    expected("an expression");
  }
  const bool is_dict = next().text == "{";
  const std::string_view closing = is_dict ? "}" : "]";
  Node node = make(is_dict ? Syntax::dict : Syntax::list, "");
  while (!accept(closing)) {
    adopt(node, parse_expression());
    if (is_dict) {
      expect(":");
      adopt(node, parse_expression());
    }
    if (!at(closing)) {
      expect(",");
    }
  }
  return node;
}

Node ExpressionParser::parse_postfix(Node node) {
  while (at_any({".", "[", "("})) {
    if (at("(")) {
      node = with_arguments(make(Syntax::call, "", std::move(node)));
    } else if (next().text == "[") {
      node = parse_subscript(std::move(node));
    } else if (peek().number.is(Kind::integer)) {
      node = make(Syntax::subscript, "", std::move(node), make_constant(next().number));
    } else {
      node = make(Syntax::attribute, expect_name(), std::move(node));
    }
  }
  return node;
}

Node ExpressionParser::parse_subscript(Node object) {
  const auto parse_bound = [&] {
    return at_any({":", "]"}) ? make_constant(Value::none()) : parse_expression();
  };
  Node node = make(Syntax::subscript, "", std::move(object));
  adopt(node, at(":") ? parse_bound() : parse_expression());
  if (accept(":")) {
    node.syntax = Syntax::slice;
    adopt(node, parse_bound());
    adopt(node, accept(":") ? parse_bound() : make_constant(Value::none()));
  }
  expect("]");
  return node;
}

Node ExpressionParser::parse_filters_and_tests(Node node) {
  while (at_any({"|", "is", "("})) {
    if (accept("|")) {
      node = parse_filter(std::move(node));
    } else if (accept("is")) {
      node = parse_test(std::move(node));
    } else {
      node = with_arguments(make(Syntax::call, "", std::move(node)));
    }
  }
  return node;
}

std::string ExpressionParser::parse_dotted_name() {
  std::string name = expect_name();
  while (accept(".")) {
    name += "." + expect_name();
  }
  return name;
}

Node ExpressionParser::parse_filter(Node input) {
  Node filter = make(Syntax::filter, parse_dotted_name(), std::move(input));
  return at("(") ? with_arguments(std::move(filter)) : std::move(filter);
}

Node ExpressionParser::parse_test(Node input) {
  const bool is_negated = accept("not");
  Node test = make(Syntax::test, parse_dotted_name(), std::move(input));
  const Token::Type type = peek().type;
  if (at("(")) {
    test = with_arguments(std::move(test));
  } else if (at("is")) {
    reject("tests cannot be chained with 'is'");
  } else if (type == Token::Type::string || type == Token::Type::number || at_any({"[", "{"}) ||
             (type == Token::Type::name && !at_any({"else", "or", "and"}))) {
    adopt(test, parse_postfix(parse_primary()));
  }
  return is_negated ? make(Syntax::negation, "", std::move(test)) : std::move(test);
}

Node ExpressionParser::with_arguments(Node call) {
  expect("(");
  bool has_keywords = false;
  while (!accept(")")) {
    if (at_any({"*", "**"})) {
      const std::string stars = next().text;
      adopt(call, make(Syntax::unpacking, stars, parse_expression()));
      has_keywords = has_keywords || stars == "**";
    } else if (peek().type == Token::Type::name && at("=", 1)) {
      const std::string name = next().text;
      next();
      adopt(call, make(Syntax::keyword, name, parse_expression()));
      has_keywords = true;
    } else if (has_keywords) {
      expected("an argument with a name");
    } else {
      adopt(call, parse_expression());
    }
    if (!at(")")) {
      expect(",");
    }
  }
  return call;
}

}  // namespace infersweep::jinja
