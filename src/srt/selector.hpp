#pragma once

#include <string>

#include "yaml/problems.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::srt {

/// Returns the recipe that a selector picks from a file of a `base` and its variants, or the file's
/// only recipe if the selector is empty. Each value keeps its line. Returns null, having added a
/// problem, if the file has no such recipe.
YamlPointer select_recipe(const YamlPointer& root, const std::string& selector, Problems& problems);

}  // namespace infersweep::srt
