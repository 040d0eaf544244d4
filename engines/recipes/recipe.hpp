#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "recipes/layer.hpp"

namespace infersweep::recipes {

inline constexpr int max_nodes = 256;

struct ProcessRecipe {
  std::string name;
  Condition when;
  CommandTemplate command;

  /// This command prints all the process's flags, which are then fitted to it at each launch. Empty
  /// means `command` with --help, which only `doctor` and a flag's fallbacks then need.
  CommandTemplate help;

  std::vector<Layer> layers;
  std::map<std::string, Template> files;
  std::vector<std::string> ports;  ///< These name the ports that it needs beside its own.
  plan::Probe probe;
  std::vector<std::string> after;  ///< These are names in the recipe.
  bool starts_last = false;        ///< It comes after all that do not.
  Template key_variable;  ///< It takes an API key from this variable, or else from this flag.
  Template key_flag;
  std::string open_routes;
  bool forces_loopback = false;

  /// It is the engine, of which a multi-node job has one for each worker and node.
  bool is_worker = false;
  Template role_nodes;  ///< It counts all the nodes of a role. 0 or absent means the fewest.

  int node = 0;
  Template gpus;                     ///< Absent means the job's GPUs.
  std::optional<std::string> image;  ///< It replaces the entry's image. Empty means none.
};

/// How the launch is measured.
struct Service {
  std::string process;  ///< This OpenAI-compatible server takes the load.
  std::string health_path;
  std::string describe_path;  ///< Its JSON is stored with each result. It may be empty.
  std::string version_key;    ///< If it is set, only that member is kept, as the version.
  std::string metrics_path;
  std::map<std::string, std::string> series;  ///< These are the engine's names for what we follow.

  /// Some engines omit a counter until it first moves. This metric, if it is set, shows that the
  /// version has the counters, so that an absent one is 0.
  std::string counter_witness;

  /// These are the engine's processes that serve HTTP, and so have metrics and profiles.
  std::vector<std::string> workers;

  /// If this is set, the process measures by itself, and leaves files whose names start so.
  std::string result_stem;

  std::string url;  ///< If this is set, the server is there already, and nothing is launched.
  bool needs_model_config = true;
};

/// Layers that add flags to a recipe, for some hardware, model or entry.
struct Tuning {
  std::string name;
  std::string framework;
  Condition target;
  std::vector<Layer> layers;

  /// Returns 0 for hardware, 1 for a model and 2 for an entry, the order in which they apply.
  [[nodiscard]] int rank() const;
};

/// How to launch one engine.
struct Recipe {
  std::vector<std::string> other_names;
  std::string checked_against;
  std::vector<Condition::Match> supports;
  std::map<std::string, Template> settings;  ///< These are its 'additional-settings' and defaults.
  bool passes_settings = false;              ///< Its processes get every setting as a variable.
  std::vector<ProcessRecipe> processes;
  std::vector<std::string> fronts;  ///< The first of these that a job has takes its load.
  Service service;
  Template result_stem;
  std::vector<Tuning> tunings;  ///< They apply in this order.

  /// It is a stored launch, with a process for everything that the job needs.
  bool is_finished = false;

  /// Returns the process that overrides are for unless they name another, or null if it has none.
  [[nodiscard]] const ProcessRecipe* engine() const;
};

// Each throws one Error that lists every problem, except those that need a trial.

Recipe read_recipe(const std::filesystem::path& file);
Tuning read_tuning(const std::filesystem::path& file);

}  // namespace infersweep::recipes
