#pragma once

// srt-slurm is a Python program, so a recipe's free-form values mean what PyYAML takes them for.

#include <optional>
#include <string>

#include "json/json.hpp"
#include "yaml/yaml_node.hpp"

namespace infersweep::srt {

/// Returns nothing unless the value is a boolean, as `true`, `yes` and `off` are without quotes.
std::optional<bool> truth_of(const YamlNode& node);

Json json_of(const YamlNode& node);

/// Returns the value as it stands in a command line, so 0.90 is "0.9". A mapping becomes JSON.
std::string word_of(const YamlNode& node);

/// Returns the value of an engine's option, whose key may have '_' for any '-' of `name`.
const YamlNode& option_of(const YamlNode& options, std::string_view name);

}  // namespace infersweep::srt
