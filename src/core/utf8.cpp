#include "core/utf8.hpp"

#include <algorithm>

#include <utf8proc.h>

namespace infersweep {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

/// The length of the character that `lead` starts, or 0 if it cannot start one.
std::size_t character_length(unsigned char lead) {
  if (lead < 0x80) {
    return 1;
  }
  if (lead < 0xC2 || lead > 0xF4) {
    return 0;
  }
  if (lead < 0xE0) {
    return 2;
  }
  return lead < 0xF0 ? 3 : 4;
}

bool is_continuation(unsigned char byte) {
  return (byte & 0xC0U) == 0x80;
}

/// Whether `byte` may follow `start`. The second byte's range rules out overlong forms,
/// surrogates and values past U+10FFFF.
bool continues(std::string_view start, unsigned char byte) {
  if (!is_continuation(byte)) {
    return false;
  }
  if (start.size() > 1) {
    return true;
  }
  switch (static_cast<unsigned char>(start.front())) {
    case 0xE0:
      return byte >= 0xA0;
    case 0xED:
      return byte < 0xA0;
    case 0xF0:
      return byte >= 0x90;
    case 0xF4:
      return byte < 0x90;
    default:
      return true;
  }
}

}  // namespace

std::string Utf8Decoder::push(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (!unfinished_.empty() && !continues(unfinished_, static_cast<unsigned char>(byte))) {
      text += finish();
    }
    unfinished_ += byte;
    const std::size_t length = character_length(static_cast<unsigned char>(unfinished_.front()));
    if (length == 0) {
      text += finish();
    } else if (unfinished_.size() == length) {
      text += unfinished_;
      unfinished_.clear();
    }
  }
  return text;
}

std::string Utf8Decoder::finish() {
  if (unfinished_.empty()) {
    return "";
  }
  unfinished_.clear();
  return std::string(replacement_character);
}

std::string repair_utf8(std::string_view bytes) {
  Utf8Decoder decoder;
  std::string text = decoder.push(bytes);
  return text.append(decoder.finish());
}

bool is_valid_utf8(std::string_view bytes) {
  return repair_utf8(bytes) == bytes;
}

std::string_view utf8_prefix(std::string_view text, std::size_t limit) {
  while (limit > 0 && limit < text.size() &&
         is_continuation(static_cast<unsigned char>(text[limit]))) {
    --limit;
  }
  return text.substr(0, limit);
}

std::string printable(std::string_view text, std::size_t limit) {
  std::string line = repair_utf8(utf8_prefix(text, limit));
  for (char& byte : line) {
    if (static_cast<unsigned char>(byte) < 0x20 || byte == 0x7F) {
      byte = ' ';
    }
  }
  return text.size() > limit ? line + "..." : line;
}

std::size_t count_characters(std::string_view bytes) {
  return bytes.size() - std::ranges::count_if(bytes, is_continuation);
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    utf8proc_int32_t code_point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         static_cast<utf8proc_ssize_t>(text.size()), &code_point);
    if (length <= 0) {
      return width + text.size();
    }
    width += utf8proc_charwidth(code_point);
    text.remove_prefix(length);
  }
  return width;
}

std::string decode_text_file(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) {
    return bytes.substr(3);
  }
  if (bytes.size() < 2) {
    return bytes;
  }
  const bool big_endian = bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0);
  const bool little_endian = bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0);
  if (!big_endian && !little_endian) {
    return bytes;
  }
  const auto unit_at = [&](std::size_t at) {
    const int first = static_cast<unsigned char>(bytes[at]);
    const int second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? 256 * first + second : 256 * second + first;
  };
  std::string text;
  for (std::size_t at = unit_at(0) == 0xFEFF ? 2 : 0; at + 1 < bytes.size(); at += 2) {
    int code = unit_at(at);
    const bool starts_pair = code >= 0xD800 && code < 0xDC00 && at + 3 < bytes.size();
    if (const int low = starts_pair ? unit_at(at + 2) : 0; low >= 0xDC00 && low < 0xE000) {
      code = 0x10000 + (code - 0xD800) * 0x400 + (low - 0xDC00);
      at += 2;
    }
    utf8proc_uint8_t encoded[4];
    text.append(encoded, encoded + utf8proc_encode_char(code, encoded));
  }
  return text;
}

}  // namespace infersweep
