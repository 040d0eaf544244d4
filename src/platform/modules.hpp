#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// Where the loadable module "cuda", "hip" or "mpi" is, if this installation has it.
std::filesystem::path module_path(std::string_view name);

/// "cpu", and the name of each module that is there. None is loaded.
std::vector<std::string> installed_back_ends();

}  // namespace infersweep
