#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "matrix/expand.hpp"
#include "sweep/settings.hpp"

namespace infersweep::cli {

inline constexpr const char* default_database = "infersweep.db";

struct ConfigFlags {
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> recipe_folders;
};

struct RunFlags {
  ConfigFlags configs;
  matrix::Filters filters;
  sweep::Settings settings;
  std::filesystem::path folder;  ///< Empty means sweeps/NAME.
  std::filesystem::path database = default_database;
  std::string name;  ///< Empty means a timestamp.
  bool dry_run = false;
};

struct ResultsFlags {
  std::filesystem::path database = default_database;
  std::optional<std::string> name;
  std::string format = "table";
};

struct CompareFlags {
  std::filesystem::path database = default_database;
  std::string base;
  std::string head;
  std::string format = "table";
};

// Each returns the program's exit code.

int validate(const ConfigFlags& flags);
int run(const RunFlags& flags);
int list_results(const ResultsFlags& flags);
int compare_runs(const CompareFlags& flags);
int doctor(const std::string& format);

}  // namespace infersweep::cli
