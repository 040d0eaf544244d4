#include "text/added_tokens.hpp"

#include <algorithm>

#include <utf8proc.h>

#include "core/utf8.hpp"

namespace infersweep::text {
namespace {

/// An empty text gives U+0000 of length 0.
struct Character {
  utf8proc_int32_t value = 0;
  std::size_t length = 0;
};

Character first_character(std::string_view text) {
  Character character;
  if (!text.empty()) {
    character.length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                        std::ssize(text), &character.value);
  }
  return character;
}

Character last_character(std::string_view text) {
  return first_character(text.empty() ? text
                                      : text.substr(utf8_prefix(text, text.size() - 1).size()));
}

bool is_space(Character character) {
  const utf8proc_category_t category = utf8proc_category(character.value);
  return (character.value >= '\t' && character.value <= '\r') || character.value == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

/// Letters, marks, decimal and letter-like numbers, and connectors such as "_".
bool is_word(Character character) {
  const utf8proc_category_t category = utf8proc_category(character.value);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC;
}

}  // namespace

void AddedTokens::add(AddedToken token) {
  if (token.content.empty()) {
    return;
  }
  auto& rivals = by_first_byte_[static_cast<unsigned char>(token.content.front())];
  const auto place = std::ranges::find_if(
      rivals, [&](const AddedToken& rival) { return rival.content.size() < token.content.size(); });
  rivals.insert(place, std::move(token));
}

void AddedTokens::cut(std::string_view text, const std::function<void(std::string_view)>& take_text,
                      const std::function<void(Token)>& take_token) const {
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto& rivals = by_first_byte_[static_cast<unsigned char>(text[at])];
    const auto token = std::ranges::find_if(rivals, [&](const AddedToken& rival) {
      return text.substr(at).starts_with(rival.content);
    });
    if (token == rivals.end()) {
      ++at;
      continue;
    }
    const std::size_t start = at;
    at += token->content.size();
    if (token->single_word && (is_word(last_character(text.substr(0, start))) ||
                               is_word(first_character(text.substr(at))))) {
      continue;
    }
    std::string_view before = text.substr(done, start - done);
    while (token->strips_left && is_space(last_character(before))) {
      before.remove_suffix(last_character(before).length);
    }
    while (token->strips_right && is_space(first_character(text.substr(at)))) {
      at += first_character(text.substr(at)).length;
    }
    take_text(before);
    take_token(token->id);
    done = at;
  }
  take_text(text.substr(done));
}

}  // namespace infersweep::text
