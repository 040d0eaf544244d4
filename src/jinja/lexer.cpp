#include "jinja/lexer.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "jinja/literals.hpp"
#include "jinja/syntax.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

bool is_name_character(char32_t code) {
  return code == '_' || is_letter(code) || is_decimal_digit(code);
}

/// Returns where the next tag, expression or comment opens, or the size if none does.
std::size_t find_opening(std::string_view text) {
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    if (is_among(text.substr(at, 2), {"{{", "{%", "{#"})) {
      return at;
    }
  }
  return text.size();
}

/// Returns the "-" or "+" with which `text` starts, or "".
std::string_view sign_of(std::string_view text) {
  return text.substr(0, text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

/// If `text` starts with a tag that has only this name, returns the text from the tag's closing.
std::optional<std::string_view> after_bare_tag(std::string_view text, std::string_view name) {
  text = strip_left(text.substr(2 + sign_of(text.substr(2)).size()));
  if (!text.starts_with(name)) {
    return std::nullopt;
  }
  text = strip_left(text.substr(name.size()));
  return text.substr(sign_of(text).size()).starts_with("%}") ? std::optional(text) : std::nullopt;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  std::vector<Token> read_all() {
    try {
      for (read_text(find_opening(rest_)); !rest_.empty(); read_text(find_opening(rest_))) {
        read_markup();
      }
    } catch (const Error& error) {
      throw LineError(line_, error.what());
    }
    add(Token::Type::end, "");
    return std::move(tokens_);
  }

 private:
  void add(Token::Type type, std::string_view text) {
    tokens_.push_back({type, std::string(text), line_});
  }

  /// `rest` must be an ending of what is left.
  void skip_to(std::string_view rest) {
    line_ += static_cast<int>(std::count(rest_.begin(), rest_.end() - rest.size(), '\n'));
    rest_ = rest_.substr(rest_.size() - rest.size());
  }

  /// Reads the text before an opening, less the white space that the opening removes.
  void read_text(std::size_t size) {
    std::string_view text = rest_.substr(0, size);
    const std::string_view markup = rest_.substr(size);
    const std::string_view sign = markup.empty() ? "+" : sign_of(markup.substr(2));
    if (sign == "-") {
      text = strip_right(text);
    } else if (sign.empty() && !markup.starts_with("{{")) {
      const std::size_t line_start = text.rfind('\n') + 1;
      const std::size_t offset = source_.size() - rest_.size();
      if ((line_start > 0 || offset == 0 || source_[offset - 1] == '\n') &&
          strip_left(text.substr(line_start)).empty()) {
        text = text.substr(0, line_start);
      }
    }
    if (!text.empty()) {
      add(Token::Type::text, text);
    }
    skip_to(markup);
  }

  /// Skips a closing such as "-%}", and the white space that it removes.
  void skip_closing(bool trims_line_break) {
    const std::string_view sign = sign_of(rest_);
    skip_to(rest_.substr(sign.size() + 2));
    if (sign == "-") {
      skip_to(strip_left(rest_));
    } else if (sign.empty() && trims_line_break && rest_.starts_with('\n')) {
      skip_to(rest_.substr(1));
    }
  }

  void read_markup() {
    const std::string_view opening = rest_.substr(0, 2);
    if (const auto closing = after_bare_tag(rest_, "raw"); closing && opening == "{%") {
      skip_to(*closing);
      read_raw();
      return;
    }
    skip_to(rest_.substr(2 + sign_of(rest_.substr(2)).size()));
    if (opening == "{#") {
      skip_comment();
    } else {
      add(Token::Type::symbol, opening);
      read_code(opening == "{%" ? "%}" : "}}");
    }
  }

  void skip_comment() {
    const std::size_t end = rest_.find("#}");
    if (end == std::string_view::npos) {
      fail("a comment is not closed");
    }
    skip_to(rest_.substr(end > 0 ? end - sign_of(rest_.substr(end - 1)).size() : 0));
    skip_closing(true);
  }

  void read_raw() {
    skip_closing(false);
    for (auto at = rest_.find("{%"); at != std::string_view::npos; at = rest_.find("{%", at + 1)) {
      if (const auto closing = after_bare_tag(rest_.substr(at), "endraw")) {
        read_text(at);
        skip_to(*closing);
        skip_closing(true);
        return;
      }
    }
    fail("'raw' has no 'endraw'");
  }

  void read_code(std::string_view closing) {
    int open_brackets = 0;
    for (skip_to(strip_left(rest_)); !rest_.empty(); skip_to(strip_left(rest_))) {
      const std::string_view sign = sign_of(rest_);
      if (open_brackets <= 0 && rest_.substr(sign.size()).starts_with(closing) &&
          (sign != "+" || closing == "%}")) {
        add(Token::Type::symbol, closing);
        skip_closing(closing == "%}");
        return;
      }
      open_brackets += contains("([{", rest_.substr(0, 1)) ? 1 : 0;
      open_brackets -= contains(")]}", rest_.substr(0, 1)) ? 1 : 0;
      read_token();
    }
  }

  void read_token() {
    std::string_view after = rest_;
    const char first = rest_.front();
    if (first == '"' || first == '\'') {
      add(Token::Type::string, take_string_literal(after));
    } else if (first >= '0' && first <= '9') {
      const Value number =
          take_number_literal(after, source_[source_.size() - rest_.size() - 1] == '.');
      add(Token::Type::number, rest_.substr(0, rest_.size() - after.size()));
      tokens_.back().number = number;
    } else if (is_name_character(code_of(rest_))) {
      after = strip_left(rest_, is_name_character);
      add(Token::Type::name, rest_.substr(0, rest_.size() - after.size()));
    } else if (contains("+-*/%~[](){}<>=.:|,", rest_.substr(0, 1)) || rest_.starts_with("!=")) {
      const bool is_pair = is_among(rest_.substr(0, 2), {"//", "**", "==", "!=", "<=", ">="});
      add(Token::Type::symbol, rest_.substr(0, is_pair ? 2 : 1));
      after.remove_prefix(tokens_.back().text.size());
    } else {
      fail("the character '{}' is unexpected", printable(first_character(rest_)));
    }
    skip_to(after);
  }

  std::string_view source_;
  std::string_view rest_;
  int line_ = 1;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> read_tokens(std::string_view source) {
  std::string text = replace_all(replace_all(source, "\r\n", "\n"), "\r", "\n");
  int line = 0;
  for (const std::string_view each : split(text, '\n')) {
    ++line;
    if (!is_valid_utf8(each)) {
      throw LineError(line, "the text is not valid UTF-8");
    }
  }
  if (text.ends_with('\n')) {
    text.pop_back();
  }
  return Lexer(text).read_all();
}

}  // namespace infersweep::jinja
