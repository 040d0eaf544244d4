#pragma once

#include <filesystem>
#include <string>

namespace infersweep {

/// Returns the file's SHA-256 in hexadecimal. Throws Interrupted after an interrupt.
std::string sha256_of(const std::filesystem::path& path);

std::string sha256_of_text(std::string_view text);

}  // namespace infersweep
