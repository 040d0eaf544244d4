#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace infersweep::text {

/// Byte-level vocabularies spell each byte as one visible character, so that a space reads "Ġ".
/// Returns the bytes meant, or nothing if a character is not of that alphabet.
std::optional<std::string> byte_level_decode(std::string_view spelling);

}  // namespace infersweep::text
