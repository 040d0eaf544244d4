#pragma once

#include <filesystem>
#include <string>

namespace infersweep {

/// In hexadecimal. An interrupt ends it.
std::string sha256_of(const std::filesystem::path& path);

std::string sha256_of_text(std::string_view text);

}  // namespace infersweep
