#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "jinja/lexer.hpp"
#include "jinja/syntax.hpp"

namespace infersweep::jinja {

/// Walks through a template's tokens and parses the expressions among them, with Jinja's
/// precedence. Every failure is a LineError.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const;
  const Token& next();

  // A word is a name or a symbol.
  [[nodiscard]] bool at(std::string_view word, std::size_t ahead = 0) const;
  [[nodiscard]] bool at_any(std::initializer_list<std::string_view> words) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string expect_name();

  /// Throws, saying that `what` should stand in the place of the next token.
  [[noreturn]] void expected(std::string_view what) const;
  [[noreturn]] void reject(std::string_view problem) const;

  Node parse_expression();

  /// Parses an expression, or several with commas between them as a tuple. Without
  /// `takes_choices` it stops before an `if`.
  Node parse_tuple(bool takes_choices = true);

  /// Parses a filter's name and arguments.
  Node parse_filter(Node input);

  /// Makes a node on the line of the latest token.
  template <class... Children>
  Node make(Syntax syntax, std::string name, Children&&... children) const {
    Node node{.syntax = syntax, .line = latest_line(), .name = std::move(name)};
    (adopt(node, std::forward<Children>(children)), ...);
    return node;
  }
  [[nodiscard]] Node make_constant(Value value) const;
  void adopt(Node& parent, Node child) const;

  /// Counts one more level of the parser's recursion for as long as it lives.
  class Descent {
   public:
    explicit Descent(ExpressionParser& parser);
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --parser_.depth_; }

   private:
    ExpressionParser& parser_;
  };

 private:
  [[nodiscard]] int latest_line() const;

  Node parse_or();
  Node parse_and();
  Node parse_not();
  Node parse_comparison();
  Node parse_binary(std::size_t level);
  Node parse_unary();
  Node parse_primary();
  Node parse_brackets();
  Node parse_postfix(Node node);
  Node parse_subscript(Node object);
  Node parse_filters_and_tests(Node node);
  Node parse_test(Node input);
  std::string parse_dotted_name();
  Node with_arguments(Node call);

  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace infersweep::jinja
