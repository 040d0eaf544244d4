#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/point_filter.hpp"
#include "eval/gsm8k.hpp"
#include "matrix/changelog_rows.hpp"
#include "matrix/evals.hpp"
#include "matrix/inputs.hpp"
#include "planning/policy.hpp"

namespace infersweep::cli {

inline constexpr const char* default_database = "infersweep.db";

struct ConfigFlags {
  matrix::InputFiles files;
  std::vector<std::filesystem::path> recipe_folders;
};

struct InitFlags {
  std::filesystem::path file = "sweep.yaml";
  std::string model;  ///< Empty means a small one that suits the machine.
  bool synthetic = false;
  bool force = false;
};

struct ValidateFlags {
  ConfigFlags configs;
  std::filesystem::path site;
};

struct ImportFlags {
  matrix::InputFiles files;
  std::filesystem::path out;
  int seconds = 10;  ///< One run of a script may take this long.
  std::string format = "text";
};

struct DoctorFlags {
  ConfigFlags configs;  ///< If there are none, the command lists devices.
  matrix::Filters filters;
  std::filesystem::path site;
  std::string format = "table";
};

struct MatrixFlags {
  matrix::InputFiles files;
  matrix::Filters filters;
  bool tests_nodes = false;  ///< It is set for runner-model-sweep.
  bool no_evals = false;
  bool evals_only = false;
  bool all_evals = false;
  std::string format = "json";
};

struct ChangelogFlags {
  std::filesystem::path file = "perf-changelog.yaml";
  std::string base_ref;
  std::optional<std::string> head_ref;  ///< If it is absent, the working tree is the head.
  matrix::InputFiles files;             ///< Without configs, InferenceX's are used.
  matrix::ChangelogOptions options;
};

/// The flags of the pull-request workflow. Each step takes those that it needs.
struct CiFlags {
  std::filesystem::path settings = ".github/infersweep.yaml";
  std::filesystem::path folder = "ci-sweep";
  std::string base_ref;  ///< Empty means that of GitHub's event.
  std::vector<std::string> labels;
  std::string config_key;
  std::string shard;
  std::filesystem::path base_programs;
  eval::Gsm8kOptions eval;
  bool evals = false;
  std::filesystem::path database = default_database;
};

struct RunLabels {
  std::string name;  ///< Empty means a timestamp.
  std::string branch;
  std::string commit;
};

struct SweepFlags {
  RunLabels labels;
  std::filesystem::path folder;  ///< Empty means sweeps/NAME.
  std::filesystem::path database = default_database;
  std::filesystem::path site;  ///< Empty means the usual places.
  std::optional<bool> exclusive;
  sweep::Policy policy;
  bool dry_run = false;
};

struct RunFlags {
  ConfigFlags configs;
  matrix::Filters filters;
  SweepFlags sweep;
  std::filesystem::path report;       ///< Empty means none.
  std::vector<std::string> variants;  ///< Empty means all.
  int repeats = 1;
  bool rehearse = false;
  std::string format = "text";  ///< It applies to a dry run.
  eval::Gsm8kOptions eval;
  LoadSettings load;  ///< It goes before each entry's own.
  bool no_evals = false;
  bool evals_only = false;
  bool all_evals = false;
};

struct PointFlags {
  std::string source;  ///< It names a run, branch or commit. Empty means the newest with them.
  analysis::PointFilter filter;
};

struct RerunFlags {
  PointFlags points;
  SweepFlags sweep;
  std::optional<int> repeats;  ///< By default there are as many as are stored.
  std::filesystem::path model_folder;
  bool current_recipe = false;
  bool consents = false;  ///< The user has read what an imported sample would run.
  std::vector<std::string> passed_variables;  ///< An imported sample may have these secrets.
  std::vector<std::filesystem::path> recipe_folders;
};

struct BenchFlags {
  LoadSettings load;
  std::string format = "table";
};

struct EvalFlags {
  LoadSettings load;
  eval::Gsm8kOptions gsm8k;
  std::string model_prefix;
  std::filesystem::path folder = "eval-results";
  std::filesystem::path baseline;  ///< It chooses the check of log-probabilities.
  bool record = false;
  double tolerance = 0.05;
  std::string format = "table";
};

struct ResultsFlags {
  std::filesystem::path database = default_database;
  std::optional<std::string> name;
  std::string format = "table";
};

struct IngestFlags {
  std::vector<std::filesystem::path> paths;
  std::filesystem::path database = default_database;
  RunLabels labels;
  std::string date;  ///< It is ISO 8601, in UTC. Empty means the source's, or the present time.
  bool keep_going = false;
  std::vector<std::string> result_labels;
};

struct CompareFlags {
  std::filesystem::path database = default_database;
  std::vector<std::string> names;  ///< They are the base and the head, or any number with `across`.
  std::filesystem::path repository = ".";
  double minimum_effect_percent = 2;
  double alpha = 0.05;
  bool fail_on_regression = false;
  std::vector<std::string> allowed;  ///< These kinds of objection do not fail the gate.
  std::string across;
  std::vector<double> interactivities;
  std::vector<std::string> prices;
  std::optional<results::Slo> slo;
  std::string format = "table";
};

struct ReportFlags {
  std::filesystem::path database = default_database;
  std::vector<std::string> names;
  std::filesystem::path output;
  std::string format;  ///< If it is empty, the output's ending decides.
};

struct RecipeFlags {
  std::filesystem::path database = default_database;
  PointFlags points;
  std::optional<results::Slo> slo;
  std::filesystem::path output;
};

struct CleanFlags {
  std::vector<std::filesystem::path> folders;
};

struct CollectFlags {
  std::filesystem::path folder;
  std::string name;
};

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

int init(const InitFlags& flags);
int validate(const ValidateFlags& flags);
int import_launchers(const ImportFlags& flags);
int print_matrix(const MatrixFlags& flags);
int print_changelog_matrix(const ChangelogFlags& flags);
int print_schema();
int run(const RunFlags& flags);
int bench(const BenchFlags& flags);
int evaluate(const EvalFlags& flags);
int process_results();
int collect_results(const CollectFlags& flags);
int list_results(const ResultsFlags& flags);
int compare_runs(const CompareFlags& flags);
int ingest_results(const IngestFlags& flags);
int write_report(const ReportFlags& flags);
int write_recipe(const RecipeFlags& flags);
int rerun(const RerunFlags& flags);
int clean(const CleanFlags& flags);
int doctor(const DoctorFlags& flags);

int ci_check(const CiFlags& flags);
int ci_plan(const CiFlags& flags);
int ci_shard(const CiFlags& flags);
int ci_collect(const CiFlags& flags);
int ci_metadata(const CiFlags& flags);
int ci_success_rate(const CiFlags& flags);
int ci_compare(const CiFlags& flags);
int ci_comment(const CiFlags& flags);
int ci_publish(const CiFlags& flags);
int ci_baseline(const CiFlags& flags);
int ci_admit();

}  // namespace infersweep::cli
