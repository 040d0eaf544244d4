#pragma once

// These treat valid UTF-8 as Python treats a string.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace infersweep::jinja {

std::size_t length_in_characters(std::string_view text);

/// Returns the byte at which character `index` starts, or the size if there is no such character.
std::size_t offset_of_character(std::string_view text, std::size_t index);

/// These return the bytes of one character. The text must not be empty.
std::string_view first_character(std::string_view text);
std::string_view last_character(std::string_view text);

char32_t code_of(std::string_view character);
std::string utf8_of(char32_t code);

bool is_space(char32_t code);
bool is_printable(char32_t code);
bool is_letter(char32_t code);
bool is_decimal_digit(char32_t code);
bool is_line_break(char32_t code);

using CharacterTest = std::function<bool(char32_t)>;
std::string_view strip_left(std::string_view text, const CharacterTest& goes = is_space);
std::string_view strip_right(std::string_view text, const CharacterTest& goes = is_space);

/// The cases are those of Python's methods lower, upper, capitalize and title.
enum class Case : std::uint8_t { lower, upper, capitalised, title };
std::string change_case(std::string_view text, Case wanted);

/// Finds a part as `std::string_view::find` does, but in linear time whatever the texts.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0);

}  // namespace infersweep::jinja
