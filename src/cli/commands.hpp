#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "matrix/evals.hpp"
#include "matrix/inputs.hpp"
#include "sweep/settings.hpp"

namespace infersweep::cli {

inline constexpr const char* default_database = "infersweep.db";

struct ConfigFlags {
  matrix::InputFiles files;
  std::vector<std::filesystem::path> recipe_folders;
};

struct MatrixFlags {
  matrix::InputFiles files;
  matrix::Filters filters;
  bool tests_nodes = false;  ///< runner-model-sweep
  bool no_evals = false;
  bool evals_only = false;
  bool all_evals = false;
  std::string format = "json";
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

struct CollectFlags {
  std::filesystem::path folder;
  std::string name;
};

// Each returns the program's exit code.

int validate(const ConfigFlags& flags);
int print_matrix(const MatrixFlags& flags);
int print_schema();
int run(const RunFlags& flags);
int process_results();
int collect_results(const CollectFlags& flags);
int list_results(const ResultsFlags& flags);
int compare_runs(const CompareFlags& flags);
int doctor(const std::string& format);

}  // namespace infersweep::cli
