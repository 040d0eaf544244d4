#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include "core/numbers.hpp"
#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep {

inline constexpr std::size_t max_yaml_bytes = 8 * mebibyte;
inline constexpr std::size_t max_yaml_depth = 32;

/// Values are counted as if every alias were written out.
inline constexpr std::size_t max_yaml_values = 600'000;

/// Reads a file's one document, and enters the file in `problems`. Returns null, having added a
/// problem, if there is nothing to go on with. A repeated key is a problem, unless `repeats` is
/// there to hear of it. Its last value then counts, as it does in Python's reader.
YamlPointer read_yaml(const std::filesystem::path& path, Problems& problems,
                      Problems* repeats = nullptr);

/// Does the same for the bytes of the file that `problems` is in.
YamlPointer read_yaml_text(std::string bytes, Problems& problems, Problems* repeats = nullptr);

}  // namespace infersweep
