#include "recipes/expression.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::recipes {
namespace {

using Kind = Expression::Kind;

/// Also bounds how deep an expression is.
constexpr std::size_t max_tokens = 256;

/// From the loosest to the tightest.
constexpr std::array<std::string_view, 5> operators = {"or", "and", "== != < <= > >= in", "+ -",
                                                       "* / %"};
constexpr std::size_t comparison_level = 2;

bool is_in_word(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter >= 0x80 || letter == '_' || letter == '-' ||
         letter == '.';
}

bool is_digit(unsigned char letter) {
  return std::isdigit(letter) != 0;
}

std::size_t token_length(std::string_view text) {
  const char first = text.front();
  if (first == '\'' || first == '"') {
    const std::size_t end = text.find(first, 1);
    if (end == std::string_view::npos) {
      fail("the text {} has no closing quote", printable(text));
    }
    return end + 1;
  }
  if (is_digit(first)) {
    return std::min(text.find_first_not_of("0123456789."), text.size());
  }
  if (first != '-' && is_in_word(first)) {
    return std::ranges::find_if_not(text, is_in_word) - text.begin();
  }
  return contains("=!<>", text.substr(0, 1)) && text.substr(1).starts_with('=') ? 2 : 1;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(trim(text)) {
    for (text = text_; !text.empty(); text = trim(text.substr(tokens_.back().size()))) {
      tokens_.push_back(text.substr(0, token_length(text)));
    }
    if (tokens_.size() > max_tokens) {
      fail("an expression may have at most {} parts", max_tokens);
    }
    tokens_.emplace_back();
  }

  Expression whole() {
    Expression expression = binary(0);
    expect("");
    return expression;
  }

 private:
  [[nodiscard]] std::string_view next() const { return tokens_.at(position_); }

  bool takes(std::string_view token) {
    const bool is_there = next() == token;
    position_ += is_there ? 1 : 0;
    return is_there;
  }

  [[noreturn]] void reject() const {
    if (next().empty()) {
      fail("the expression '{}' is unfinished", printable(text_, 200));
    }
    fail("'{}' is out of place in '{}'", printable(repair_utf8(next())), printable(text_, 200));
  }

  void expect(std::string_view token) {
    if (!takes(token)) {
      reject();
    }
  }

  Expression binary(std::size_t level) {
    if (level == operators.size()) {
      return primary();
    }
    if (level == comparison_level && takes("not")) {
      return {Kind::operation, "not", {binary(level)}};
    }
    const std::vector<std::string_view> own = split(operators.at(level), ' ');
    Expression left = binary(level + 1);
    while (std::ranges::count(own, next()) > 0) {
      const std::string name(tokens_.at(position_++));
      left = {Kind::operation, name, {left, binary(level + 1)}};
    }
    return left;
  }

  std::vector<Expression> items_until(std::string_view end) {
    std::vector<Expression> items;
    while (!takes(end)) {
      if (!items.empty()) {
        expect(",");
      }
      items.push_back(binary(0));
    }
    return items;
  }

  Expression primary() {
    if (takes("(")) {
      Expression inner = binary(0);
      expect(")");
      return inner;
    }
    if (takes("[")) {
      return {Kind::list, "", items_until("]")};
    }
    if (takes("-")) {
      return {Kind::operation, "-", {{.constant = Value::of_integer(0)}, primary()}};
    }
    const std::string token(next());
    const bool is_quoted = token.starts_with('\'') || token.starts_with('"');
    if (token.empty() || (!is_quoted && !is_in_word(token.front()))) {
      reject();
    }
    ++position_;
    if (is_quoted) {
      return {.constant = Value::of_text(token.substr(1, token.size() - 2))};
    }
    if (is_digit(token.front())) {
      return {.constant = number_of(token)};
    }
    if (token == "true" || token == "false") {
      return {.constant = Value::of_boolean(token == "true")};
    }
    return takes("(") ? Expression{Kind::call, token, items_until(")")}
                      : Expression{Kind::variable, token};
  }

  static Value number_of(const std::string& token) {
    if (const auto whole = parse_integer(token)) {
      return Value::of_integer(*whole);
    }
    if (!contains(token, ".") || !parse_number(token)) {
      fail("'{}' is no number that fits in 64 bits", printable(token));
    }
    return {.kind = Value::Kind::numeral, .text = plan::Text::of(token)};
  }

  std::string_view text_;
  std::vector<std::string_view> tokens_;  ///< The last is empty.
  std::size_t position_ = 0;
};

}  // namespace

Expression parse_expression(std::string_view text) {
  return Parser(text).whole();
}

}  // namespace infersweep::recipes
