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
  matrix::LoadSettings load;  ///< Goes before each entry's own.
  bool no_evals = false;
  bool evals_only = false;
  bool all_evals = false;
  std::filesystem::path folder;  ///< Empty means sweeps/NAME.
  std::filesystem::path database = default_database;
  std::string name;  ///< Empty means a timestamp.
  bool dry_run = false;
};

struct BenchFlags {
  matrix::LoadSettings load;
  std::string format = "table";
};

struct EvalFlags {
  matrix::LoadSettings load;
  eval::Gsm8kOptions gsm8k;
  std::string model_prefix;
  std::filesystem::path folder = "eval-results";
  std::filesystem::path baseline;  ///< Chooses the check of log-probabilities.
  bool record = false;
  double tolerance = 0.05;
  std::string format = "table";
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

/// `Flags` is MatrixFlags or RunFlags.
template <class Flags>
matrix::Evals evals_of(const Flags& flags) {
  if (flags.all_evals) {
    return matrix::Evals::all_only;
  }
  if (flags.evals_only) {
    return matrix::Evals::some_only;
  }
  return flags.no_evals ? matrix::Evals::none : matrix::Evals::some;
}

// Each returns the program's exit code.

int validate(const ConfigFlags& flags);
int print_matrix(const MatrixFlags& flags);
int print_schema();
int run(const RunFlags& flags);
int bench(const BenchFlags& flags);
int evaluate(const EvalFlags& flags);
int process_results();
int collect_results(const CollectFlags& flags);
int list_results(const ResultsFlags& flags);
int compare_runs(const CompareFlags& flags);
int doctor(const std::string& format);

}  // namespace infersweep::cli
