#include "recipes/templates.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"

namespace infersweep::recipes {
namespace {

Expression literal(std::string_view text) {
  return {.constant = Value::of_text(std::string(text))};
}

/// Returns the position of the first '}' outside quotes.
std::size_t closing_brace(std::string_view text) {
  char quote = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char letter = text[index];
    if (quote == 0 && letter == '}') {
      return index;
    }
    if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
    }
  }
  fail("'${{' has no closing '}}'");
}

/// A process may have any name, such as "2nd server".
Expression expression_of(std::string_view text) {
  const bool is_endpoint = text.ends_with(".host") || text.ends_with(".port");
  if (is_endpoint && text.find_first_of("+*/%=<>'\"()") == std::string_view::npos) {
    return {Expression::Kind::variable, std::string(trim(text))};
  }
  return parse_expression(text);
}

std::vector<Expression> pieces_of(std::string_view pattern) {
  if (pattern.find('\0') != std::string_view::npos) {
    fail("no process can be given a NUL character");
  }
  std::vector<Expression> pieces;
  for (auto start = pattern.find("${"); start != std::string_view::npos;
       start = pattern.find("${")) {
    if (start > 0) {
      pieces.push_back(literal(pattern.substr(0, start)));
    }
    const bool escaped = start > 0 && pattern[start - 1] == '$';
    pattern.remove_prefix(start + 2);
    if (escaped) {
      pieces.push_back(literal("{"));
      continue;
    }
    const std::size_t end = closing_brace(pattern);
    pieces.push_back(expression_of(pattern.substr(0, end)));
    pattern.remove_prefix(end + 1);
  }
  if (!pattern.empty()) {
    pieces.push_back(literal(pattern));
  }
  return pieces;
}

/// Only where it reads back as it was written: engines take "on", "False" and "010" as they are.
Value typed(const std::string& text) {
  if (text == "true" || text == "false") {
    return Value::of_boolean(text == "true");
  }
  if (const auto whole = parse_integer(text); whole > INT64_MIN && std::to_string(*whole) == text) {
    return Value::of_integer(*whole);
  }
  return {.kind = parse_number(text) ? Value::Kind::numeral : Value::Kind::text,
          .text = plan::Text::of(text)};
}

void add_name_tests(const Expression& expression, NameTests& tests) {
  if (expression.kind != Expression::Kind::operation) {
    return;
  }
  const std::vector<Expression>& operands = expression.operands;
  if (is_among(expression.name, {"and", "or"})) {
    for (const Expression& operand : operands) {
      add_name_tests(operand, tests);
    }
  } else if (is_among(expression.name, {"==", "in"}) &&
             operands.front().kind == Expression::Kind::variable) {
    const Expression& right = operands.back();
    std::vector<std::string> texts;
    for (const Expression& item :
         right.kind == Expression::Kind::list ? right.operands : std::vector{right}) {
      if (item.kind != Expression::Kind::constant || item.constant.kind != Value::Kind::text) {
        return;
      }
      texts.push_back(item.constant.text.symbolic());
    }
    tests.emplace_back(operands.front().name, std::move(texts));
  }
}

}  // namespace

Template::Template(std::string_view pattern, std::string location)
    : location_(std::move(location)) {
  try {
    pieces_ = pieces_of(pattern);
  } catch (const Error& error) {
    reject(error.what());
  }
}

Template::Template(const YamlNode& scalar, std::string location)
    : Template(scalar.text, std::move(location)) {
  if (!scalar.quoted && !contains(scalar.text, "${")) {
    pieces_ = {{.constant = typed(scalar.text)}};
  }
}

Template Template::of_expression(std::string_view text, std::string location) {
  return {text.starts_with("${") ? std::string(text) : fmt::format("${{{}}}", text),
          std::move(location)};
}

Template Template::of_value(Value value, std::string location) {
  Template fixed;
  fixed.pieces_ = {{.constant = std::move(value)}};
  fixed.location_ = std::move(location);
  return fixed;
}

Template Template::of_text(std::string text, std::string location) {
  return of_value(Value::of_text(std::move(text)), std::move(location));
}

Value Template::value(Context& context) const {
  try {
    if (pieces_.size() == 1) {
      return evaluate(pieces_.front(), context);
    }
    Value whole;
    for (const Expression& piece : pieces_) {
      whole.text.append(evaluate(piece, context).written());
    }
    return whole;
  } catch (const RecipeError&) {
    throw;  // It is that of a variable's definition, and names that line.
  } catch (const Error& error) {
    reject(error.what());
  }
}

bool Template::is_removal() const {
  return std::ranges::all_of(pieces_, [](const Expression& piece) {
    const Value& value = piece.constant;
    return piece.kind == Expression::Kind::constant &&
           (value.kind == Value::Kind::boolean
                ? value.number == 0
                : value.kind == Value::Kind::text && value.text.empty());
  });
}

NameTests Template::name_tests() const {
  NameTests tests;
  for (const Expression& piece : pieces_) {
    add_name_tests(piece, tests);
  }
  return tests;
}

plan::Text Template::text(Context& context) const {
  return value(context).written();
}

bool Template::boolean(Context& context) const {
  const Value truth = value(context);
  if (truth.kind != Value::Kind::boolean) {
    reject(fmt::format("a condition must be true or false, and this is {}", truth.kind_name()));
  }
  return truth.number != 0;
}

bool Template::is_switch(Context& context) const {
  return pieces_.size() == 1 && pieces_.front().kind != Expression::Kind::variable &&
         value(context).kind == Value::Kind::boolean;
}

std::vector<plan::Text> Template::words(Context& context) const {
  const Value whole = value(context);
  if (whole.kind != Value::Kind::list) {
    return {whole.written()};
  }
  return to_vector(whole.items, &Value::written);
}

void Template::reject(std::string_view cause) const {
  fail<RecipeError>("{}: {}", location_, cause);
}

}  // namespace infersweep::recipes
