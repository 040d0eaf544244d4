#pragma once

#include "matrix/problems.hpp"
#include "matrix/yaml_node.hpp"

namespace infersweep::matrix {

inline constexpr int max_concurrency = 1 << 20;
inline constexpr int max_length = 1 << 23;
inline constexpr int max_parallel_size = 1 << 16;

/// Checks one entry of a master config against the table of its fields.
void check_config_entry(const YamlMember& entry, Problems& problems);

}  // namespace infersweep::matrix
