#include "core/utf8.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <boost/endian/conversion.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <simdjson.h>
#include <unicode/utf8.h>
#include <utf8proc.h>

namespace infersweep {
namespace {

/// ICU's macros take text of this type.
const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

}  // namespace

std::string Utf8Decoder::push(std::string_view bytes) {
  unfinished_ += bytes;
  auto whole = static_cast<std::ptrdiff_t>(unfinished_.size());
  U8_TRUNCATE_IF_INCOMPLETE(bytes_of(unfinished_), 0, whole);
  std::string text = repair_utf8(std::string_view(unfinished_).substr(0, whole));
  unfinished_.erase(0, whole);
  return text;
}

std::string Utf8Decoder::finish() {
  return repair_utf8(std::exchange(unfinished_, ""));
}

std::string repair_utf8(std::string_view bytes) {
  std::string text;
  for (std::size_t next = 0; next < bytes.size();) {
    const std::size_t start = next;
    UChar32 character = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): that condition is within ICU's macro.
    U8_NEXT(bytes_of(bytes), next, bytes.size(), character);
    text += character < 0 ? "\uFFFD" : bytes.substr(start, next - start);
  }
  return text;
}

bool is_valid_utf8(std::string_view bytes) {
  return simdjson::validate_utf8(bytes.data(), bytes.size());
}

std::string_view utf8_prefix(std::string_view text, std::size_t limit) {
  while (limit > 0 && limit < text.size() && U8_IS_TRAIL(text[limit])) {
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
  return bytes.size() - std::ranges::count_if(bytes, [](char byte) { return U8_IS_TRAIL(byte); });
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

bool is_utf16(std::string_view start) {
  return start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF") ||
         (start.size() > 1 && (start[0] == 0) != (start[1] == 0));
}

std::string decode_text_file(std::string bytes) {
  if (is_utf16(bytes)) {
    std::u16string units(bytes.size() / 2, 0);
    std::memcpy(units.data(), bytes.data(), 2 * units.size());
    const auto order = bytes[0] == '\xFE' || bytes[0] == 0 ? boost::endian::order::big
                                                           : boost::endian::order::little;
    for (char16_t& unit : units) {
      unit = boost::endian::conditional_reverse(std::uint16_t{unit}, order,
                                                boost::endian::order::native);
    }
    bytes = boost::locale::conv::utf_to_utf<char>(units);
  }
  bytes.erase(0, bytes.starts_with("\uFEFF") ? 3 : 0);
  return bytes;
}

}  // namespace infersweep
