#pragma once

#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::srt {

inline constexpr int max_nodes = 256;

/// Adds a problem for each key of a selected recipe that is unknown, and each value that is wrong
/// in itself.
void check_shape(const YamlPointer& recipe, Problems& problems);

}  // namespace infersweep::srt
