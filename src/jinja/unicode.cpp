#include "jinja/unicode.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include <utf8proc.h>

namespace infersweep::jinja {
namespace {

bool starts_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U;
}

utf8proc_category_t category_of(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

bool is_cased(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LT;
}

/// A small letter may have several capitals, as "ß" has "SS". They are those of its folded form.
void append_capital(std::string& text, char32_t code, bool starts_word) {
  std::array<utf8proc_int32_t, 8> parts{static_cast<utf8proc_int32_t>(code)};
  std::size_t count = 1;
  if (category_of(code) == UTF8PROC_CATEGORY_LL) {
    count = utf8proc_decompose_char(parts[0], parts.data(), std::ssize(parts), UTF8PROC_CASEFOLD,
                                    nullptr);
    parts[0] = count == 1 ? static_cast<utf8proc_int32_t>(code) : parts[0];
  }
  text += utf8_of(starts_word ? utf8proc_totitle(parts[0]) : utf8proc_toupper(parts[0]));
  for (const utf8proc_int32_t part : std::span(parts).first(count).subspan(1)) {
    text += utf8_of(starts_word ? part : utf8proc_toupper(part));
  }
}

void append_small(std::string& text, char32_t code, bool ends_word) {
  if (code == U'\u0130') {
    text += "i\u0307";
  } else if (code == U'\u03a3' && ends_word) {
    text += "\u03c2";
  } else {
    text += utf8_of(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
  }
}

}  // namespace

std::size_t length_in_characters(std::string_view text) {
  // A text of ASCII, which most are, is recognised by a loop that the compiler can vectorise.
  unsigned char bits = 0;
  for (const char byte : text) {
    bits |= static_cast<unsigned char>(byte);
  }
  return bits < 0x80 ? text.size() : std::ranges::count_if(text, starts_character);
}

std::size_t offset_of_character(std::string_view text, std::size_t index) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (starts_character(text[at]) && index-- == 0) {
      return at;
    }
  }
  return text.size();
}

std::string_view first_character(std::string_view text) {
  return {text.begin(), std::find_if(text.begin() + 1, text.end(), starts_character)};
}

std::string_view last_character(std::string_view text) {
  std::size_t at = text.size() - 1;
  while (at > 0 && !starts_character(text[at])) {
    --at;
  }
  return text.substr(at);
}

char32_t code_of(std::string_view character) {
  utf8proc_int32_t code = 0;
  utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(character.data()),
                   std::ssize(character), &code);
  return code < 0 ? U'\ufffd' : static_cast<char32_t>(code);
}

std::string utf8_of(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  return {bytes.begin(), bytes.begin() + size};
}

bool is_space(char32_t code) {
  return code == '\t' || code == 0x1f || is_line_break(code) ||
         category_of(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_line_break(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool is_printable(char32_t code) {
  return code == ' ' ||
         (category_of(code) != UTF8PROC_CATEGORY_CN && category_of(code) < UTF8PROC_CATEGORY_ZS);
}

bool is_letter(char32_t code) {
  return category_of(code) >= UTF8PROC_CATEGORY_LU && category_of(code) <= UTF8PROC_CATEGORY_LO;
}

bool is_decimal_digit(char32_t code) {
  return category_of(code) == UTF8PROC_CATEGORY_ND;
}

std::string_view strip_left(std::string_view text, const CharacterTest& goes) {
  while (!text.empty() && goes(code_of(text))) {
    text.remove_prefix(first_character(text).size());
  }
  return text;
}

std::string_view strip_right(std::string_view text, const CharacterTest& goes) {
  while (!text.empty() && goes(code_of(last_character(text)))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

std::string change_case(std::string_view text, Case wanted) {
  std::string changed;
  bool follows_cased = false;
  while (!text.empty()) {
    const char32_t code = code_of(text);
    text.remove_prefix(first_character(text).size());
    const bool starts_word = (wanted == Case::capitalised && changed.empty()) ||
                             (wanted == Case::title && !follows_cased);
    if (starts_word || wanted == Case::upper) {
      append_capital(changed, code, starts_word);
    } else {
      append_small(changed, code, follows_cased && (text.empty() || !is_cased(code_of(text))));
    }
    follows_cased = is_cased(code);
  }
  return changed;
}

std::size_t find_text(std::string_view text, std::string_view part, std::size_t from) {
  if (from > text.size() || part.size() > text.size() - from) {
    return std::string_view::npos;
  }
  if (part.empty()) {
    return from;
  }
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? std::string_view::npos : static_cast<const char*>(found) - text.data();
}

}  // namespace infersweep::jinja
