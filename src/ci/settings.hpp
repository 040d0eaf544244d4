#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "matrix/inputs.hpp"

namespace infersweep::ci {

/// A repository's .github/infersweep.yaml. Paths start at the repository's root.
struct Settings {
  std::filesystem::path file;
  std::filesystem::path changelog = "perf-changelog.yaml";
  matrix::InputFiles files;
  std::vector<std::filesystem::path> recipe_folders;
  std::filesystem::path site;  ///< Empty means each runner's own.

  /// It gives the hosted runner for each label that needs no machine of ours.
  std::map<std::string, std::string> hosted = {{"cpu", "ubuntu-latest"}};

  std::string data_branch = "benchmark-data";
  double suspicious_change = 0.05;  ///< It is a share of the base.
  double minimum_effect = 0.02;
  bool allows_unlisted = false;  ///< A launch may change with no entry that measures it.
};

/// Without the file, the defaults hold and the configs are InferenceX's.
Settings read_settings(const std::filesystem::path& file);

}  // namespace infersweep::ci
