#pragma once

// Writes texts as YAML in the plainest form that reads back the same.

#include <string>

#include "launchers/recording.hpp"

namespace infersweep::launchers {

std::string double_quoted(const std::string& text);

/// Returns a scalar for use within [] or {}, or as a key.
std::string flow_scalar(const std::string& text);

std::string flow_list(const Words& words);

/// Returns a scalar to follow "key: ", where the key has this indentation.
std::string block_scalar(const std::string& text, const std::string& indent);

}  // namespace infersweep::launchers
