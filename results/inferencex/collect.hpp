#pragma once

#include <filesystem>

#include "json/json.hpp"

namespace infersweep::results {

/// An array of every *.json file below `folder` but `output`, in the order of their paths. Throws
/// an Error that lists those that cannot be read.
Json collect(const std::filesystem::path& folder, const std::filesystem::path& output);

}  // namespace infersweep::results
