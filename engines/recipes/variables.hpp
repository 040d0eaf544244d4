#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "matrix/job.hpp"

namespace infersweep::recipes {

using Variables = std::map<std::string, std::string>;

/// What a recipe can use in templates and conditions. Every job has the same names.
/// `program_folder` holds our own executables.
Variables variables_of(const matrix::Job& job, const std::filesystem::path& program_folder);

}  // namespace infersweep::recipes
