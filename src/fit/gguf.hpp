#pragma once

#include <filesystem>
#include <optional>

namespace infersweep::fit {

/// Returns the bits of most of a GGUF file's weights, by its `general.file_type`, or nothing if the
/// file cannot be read or does not say. It returns 0 for a type with other than 4, 8, 16 or 32.
std::optional<int> weight_bits_of_gguf(const std::filesystem::path& file);

}  // namespace infersweep::fit
