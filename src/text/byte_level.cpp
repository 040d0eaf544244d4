#include "text/byte_level.hpp"

#include <array>

namespace infersweep::text {
namespace {

constexpr int alphabet_end = 256 + 68;

/// Visible Latin-1 characters stand for themselves; the other 68 bytes follow from U+0100 on.
constexpr std::array<int, alphabet_end> byte_of_character = [] {
  std::array<int, alphabet_end> bytes{};
  int next_spare = 256;
  for (int byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = visible ? byte : -1;
    if (!visible) {
      bytes[next_spare++] = byte;
    }
  }
  return bytes;
}();

}  // namespace

std::optional<std::string> byte_level_decode(std::string_view spelling) {
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size(); ++at) {
    unsigned character = static_cast<unsigned char>(spelling[at]);
    if (character >= 0x80) {
      // The whole alphabet fits in two bytes of UTF-8.
      if (character >= 0xE0 || ++at == spelling.size()) {
        return std::nullopt;
      }
      character = (character & 0x1FU) << 6U | (static_cast<unsigned char>(spelling[at]) & 0x3FU);
    }
    if (character >= alphabet_end || byte_of_character[character] < 0) {
      return std::nullopt;
    }
    bytes += static_cast<char>(byte_of_character[character]);
  }
  return bytes;
}

}  // namespace infersweep::text
