#pragma once

#include <filesystem>
#include <vector>

#include "matrix/config.hpp"
#include "matrix/runners_file.hpp"

namespace infersweep::matrix {

struct InputFiles {
  std::vector<std::filesystem::path> configs;  ///< At least one.
  std::filesystem::path runners;               ///< Empty means the usual places, or else none.
};

/// All that a matrix is made from.
struct Inputs {
  std::vector<Config> configs;
  Runners runners;
};

/// Returns the part that is sound.
Inputs read_inputs(const InputFiles& files, Problems& problems);

/// Throws one Error that lists every problem.
Inputs load_inputs(const InputFiles& files);

}  // namespace infersweep::matrix
