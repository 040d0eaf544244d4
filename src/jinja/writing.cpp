#include "jinja/writing.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "jinja/operators.hpp"
#include "jinja/unicode.hpp"

namespace infersweep::jinja {
namespace {

std::string real_text(double number) {
  if (!std::isfinite(number)) {
    return std::isnan(number) ? "nan" : number > 0 ? "inf" : "-inf";
  }
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

/// `escape` returns what stands for a character, or "" if it stands for itself.
template <class Escape>
void write_escaped(TextBuilder& out, std::string_view text, const Escape& escape) {
  out.budget().step(text.size() / 2);
  std::size_t written = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view character = first_character(text.substr(at));
    if (const std::string escaped = escape(code_of(character)); !escaped.empty()) {
      (out += text.substr(written, at - written)) += escaped;
      written = at + character.size();
    }
    at += character.size();
  }
  out += text.substr(written);
}

/// Returns a backslash and the letter in the place that `code` has in `codes`, or else "".
std::string short_escape(char32_t code, std::u32string_view codes, std::string_view letters) {
  const std::size_t at = codes.find(code);
  return at == std::u32string_view::npos ? std::string() : std::string{'\\', letters[at]};
}

void write_string_repr(TextBuilder& out, std::string_view text) {
  const std::string_view quote = contains(text, "'") && !contains(text, "\"") ? "\"" : "'";
  out += quote;
  write_escaped(out, text, [&](char32_t code) {
    const std::string escaped =
        short_escape(code, quote == "'" ? U"\\\n\r\t'" : U"\\\n\r\t", "\\nrt'");
    if (!escaped.empty() || is_printable(code)) {
      return std::string(escaped);
    }
    const auto number = static_cast<std::uint32_t>(code);
    return number < 0x100     ? fmt::format("\\x{:02x}", number)
           : number < 0x10000 ? fmt::format("\\u{:04x}", number)
                              : fmt::format("\\U{:08x}", number);
  });
  out += quote;
}

void write_collection_repr(TextBuilder& out, const Value& value) {
  std::string_view separator;
  if (value.is(Kind::dict)) {
    out += "{";
    for (const auto& [key, member] : value.members().entries()) {
      write_repr(out += std::exchange(separator, ", "), key);
      write_repr(out += ": ", member);
    }
    out += "}";
    return;
  }
  out += value.is(Kind::list) ? "[" : "(";
  for (const Value& item : value.items()) {
    write_repr(out += std::exchange(separator, ", "), item);
  }
  out += value.is(Kind::list) ? "]" : value.items().size() == 1 ? ",)" : ")";
}

class JsonWriter {
 public:
  JsonWriter(TextBuilder& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value) {
    if (value.is(Kind::string)) {
      write_string(value.text());
    } else if (value.is(Kind::dict)) {
      write_object(value.members().entries());
    } else if (value.is(Kind::list) || value.is(Kind::tuple)) {
      write_each("[]", value.items(), [&](const Value& item) { write(item); });
    } else {
      write_scalar(value);
    }
  }

 private:
  void write_scalar(const Value& value) {
    if (value.is(Kind::none)) {
      out_ += "null";
    } else if (value.is(Kind::boolean)) {
      out_ += value.is_true() ? "true" : "false";
    } else if (value.is(Kind::real) && !std::isfinite(value.number())) {
      out_ += std::isnan(value.number()) ? "NaN" : value.number() > 0 ? "Infinity" : "-Infinity";
    } else if (value.is_number() || value.is(Kind::big_integer)) {
      write_repr(out_, value);
    } else {
      value.expected("a value that JSON can hold");
    }
  }

  void write_string(std::string_view text) {
    out_ += "\"";
    write_escaped(out_, text, [&](char32_t code) {
      std::string escaped = short_escape(code, U"\"\\\b\f\n\r\t", "\"\\bfnrt");
      if (!escaped.empty() || (code >= ' ' && (code <= '~' || !style_.is_ascii))) {
        return escaped;
      }
      const auto number = static_cast<std::uint32_t>(code);
      return number < 0x10000 ? fmt::format("\\u{:04x}", number)
                              : fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (number >> 10U),
                                            0xdc00 + (number & 0x3ffU));
    });
    out_ += "\"";
  }

  void write_object(std::vector<std::pair<Value, Value>> entries) {
    if (style_.sorts_keys) {
      std::ranges::stable_sort(entries, [&](const auto& left, const auto& right) {
        return compare(out_.budget(), "<", left.first, right.first);
      });
    }
    write_each("{}", entries, [&](const auto& entry) {
      const std::string_view quote = entry.first.is(Kind::string) ? "" : "\"";
      out_ += quote;
      write(entry.first);
      (out_ += quote) += style_.after_key;
      write(entry.second);
    });
  }

  template <class Range, class Write>
  void write_each(std::string_view brackets, const Range& items, const Write& write_item) {
    out_ += brackets.substr(0, 1);
    ++level_;
    std::string_view separator;
    for (const auto& item : items) {
      out_ += std::exchange(separator, style_.after_item);
      break_line();
      write_item(item);
    }
    --level_;
    if (!items.empty()) {
      break_line();
    }
    out_ += brackets.substr(1);
  }

  void break_line() {
    if (style_.indent) {
      (out_ += "\n").repeat(*style_.indent, level_);
    }
  }

  TextBuilder& out_;
  const JsonStyle& style_;
  int level_ = 0;
};

}  // namespace

void write_repr(TextBuilder& out, const Value& value) {
  switch (value.kind()) {
    case Kind::undefined:
    case Kind::none:
      out += value.is_defined() ? "None" : "Undefined";
      break;
    case Kind::boolean:
      out += value.is_true() ? "True" : "False";
      break;
    case Kind::integer:
      out += std::to_string(value.whole());
      break;
    case Kind::big_integer:
      out += value.as<Text>().bytes;
      break;
    case Kind::real:
      out += real_text(value.number());
      break;
    case Kind::string:
      out += value.as<Text>().is_safe ? "Markup(" : "";
      write_string_repr(out, value.text());
      out += value.as<Text>().is_safe ? ")" : "";
      break;
    case Kind::list:
    case Kind::tuple:
    case Kind::dict:
      write_collection_repr(out, value);
      break;
    default:
      fail("writing {} as text is not supported", value.description());
  }
}

void write_text(TextBuilder& out, const Value& value) {
  if (value.is(Kind::string)) {
    out += value.text();
  } else if (value.is_defined()) {
    write_repr(out, value);
  }
}

Value text_of(Budget& budget, const Value& value) {
  if (value.is(Kind::string)) {
    return value;
  }
  TextBuilder out(budget);
  write_text(out, value);
  return out.finish();
}

Value escape_html(Budget& budget, const Value& value) {
  Value text = text_of(budget, value);
  if (text.as<Text>().is_safe) {
    return text;
  }
  TextBuilder out(budget);
  write_escaped(out, text.text(), [](char32_t code) -> std::string {
    if (code == '"' || code == '\'') {
      return fmt::format("&#{};", static_cast<int>(code));
    }
    return code == '&' ? "&amp;" : code == '<' ? "&lt;" : code == '>' ? "&gt;" : "";
  });
  return out.finish(true);
}

void write_json(TextBuilder& out, const Value& value, const JsonStyle& style) {
  JsonWriter(out, style).write(value);
}

}  // namespace infersweep::jinja
