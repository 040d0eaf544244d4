#pragma once

#include <filesystem>
#include <vector>

#include "matrix/config.hpp"
#include "matrix/runners_file.hpp"

namespace infersweep::matrix {

struct InputFiles {
  std::vector<std::filesystem::path> configs;  ///< There is at least one.
  std::filesystem::path runners;               ///< Empty means the usual places, or else none.
};

struct Inputs {
  std::vector<Config> configs;
  Runners runners;
};

/// Finds InferenceX's *-master.yaml in its usual places. Throws if there is none.
std::vector<std::filesystem::path> find_master_configs();

/// Loads the files as a commit has them. A config that it lacks is left out, and a runners file
/// that it lacks is taken from the working tree.
Inputs load_inputs_at(const std::string& commit, const InputFiles& files);

/// Returns the part that is sound.
Inputs read_inputs(const InputFiles& files, Problems& problems);

/// Throws one Error that lists every problem.
Inputs load_inputs(const InputFiles& files);

}  // namespace infersweep::matrix
