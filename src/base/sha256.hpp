#pragma once

#include <filesystem>
#include <string>

namespace infersweep {

/// In hexadecimal. An interrupt ends it.
std::string sha256_of(const std::filesystem::path& path);

}  // namespace infersweep
