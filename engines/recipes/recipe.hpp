#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "recipes/layer.hpp"

namespace infersweep::recipes {

inline constexpr int max_nodes = 256;

struct CountRecipe {
  plan::ProbeCount count;
  Template least;  ///< It gives `count.least`.
};

struct ProcessRecipe {
  std::string name;
  Condition when;
  CommandTemplate command;

  /// This command prints all the process's flags, which are then fitted to it at each launch. Empty
  /// means `command` with --help, which only `doctor` and a flag's fallbacks then need.
  CommandTemplate help;

  std::vector<Layer> layers;
  std::vector<std::string> ports;  ///< These name the ports that it needs beside its own.
  std::map<std::string, Template> port_counts;  ///< These among `ports` begin ranges so long.
  plan::Probe probe;                            ///< Its counts come from `counts`.
  std::vector<CountRecipe> counts;
  std::vector<std::string> after;  ///< These are names in the recipe.
  bool starts_last = false;        ///< It comes after all that do not.
  Template key_variable;  ///< It takes an API key from this variable, or else from this flag.
  Template key_flag;
  std::string open_routes;
  bool forces_loopback = false;

  /// It is the engine, of which a multi-node job has one for each worker and node.
  bool is_worker = false;
  Template role_nodes;  ///< It counts all the nodes of a role. 0 or absent means the fewest.

  Template is_mpi_job;  ///< If it holds, each worker is one MPI job over all its nodes.
  Template sees_all_gpus;
  Template roles_share_nodes;

  /// It gives the process's node, or a list of nodes that each get one such process. For a worker,
  /// it gives the first node. Absent means 0.
  Template node;
  Template gpus;   ///< Absent means the job's GPUs.
  Template image;  ///< It replaces the entry's image. Empty text means none.

  /// A stored launch has these as they were planned.
  int mpi_nodes = 0;
  std::string hardware;
  std::vector<std::string> step_options;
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
  bool applies_templates = true;  ///< It may have a route that puts a chat template on a prompt.
  double start_up_seconds =
      0;  ///< Its recipe allows it this long to become ready, or says nothing.
};

/// It stands for the hash of a file that was not there.
inline constexpr const char* absent_file = "absent";

/// The benchmark script that a tuning follows.
struct TuningSource {
  std::string script;  ///< It is a path within a checkout, or empty if there is none.
  std::string date;

  /// It has the SHA-256 of the script and of each file that the script reads, by their paths.
  std::map<std::string, std::string> hashes;
};

struct Recipe;

/// Layers that add flags to a recipe, for some hardware, model or entry.
struct Tuning {
  std::string name;
  std::string location;
  std::string framework;
  Condition target;
  std::vector<Layer> layers;
  TuningSource source;
  bool is_bundled = false;

  /// An imported tuning states a whole launch, so it has a recipe of its own in place of `layers`.
  std::shared_ptr<Recipe> recipe;

  // Its script was run for the jobs that meet `seen_with` and one of `seen`.
  Condition seen_with;
  std::vector<Condition> seen;

  std::vector<std::string> notes;  ///< These go with each of its plans and results.

  /// Returns 0 for hardware, 1 for a model and 2 for an entry, the order in which they apply.
  [[nodiscard]] int rank() const;
};

struct MountRecipe {
  Template source;
  std::string target;
  std::string options;
};

/// What a launch has beside its processes, if it comes from an srt-slurm recipe.
struct LaunchExtras {
  int load_node = 0;
  std::vector<std::string> batch_options;
  std::vector<MountRecipe> mounts;
  plan::Origin origin;
};

/// How to launch one engine.
struct Recipe {
  std::vector<std::string> other_names;
  std::string checked_against;
  std::vector<Condition::Match> supports;
  std::map<std::string, Template> settings;  ///< These are its 'additional-settings' and defaults.
  bool passes_settings = false;              ///< Its processes get every setting as a variable.

  /// These are the variables that an srt-slurm recipe fills in, with their values without one.
  std::map<std::string, Template> inputs;

  std::vector<ProcessRecipe> processes;
  std::vector<std::string> fronts;  ///< The first of these that a job has takes its load.
  Service service;
  Template result_stem;
  std::vector<Tuning> tunings;  ///< They apply in this order.

  /// One of these that is for a job plans it, in place of this recipe.
  std::vector<Tuning> imported_tunings;

  bool is_imported = false;  ///< It is an imported tuning's, and so follows a script.

  /// It is a stored launch, with a process for everything that the job needs.
  bool is_finished = false;
  LaunchExtras extras;  ///< Only a stored launch has any.

  /// Returns the process that overrides are for unless they name another, or null if it has none.
  [[nodiscard]] const ProcessRecipe* engine() const;
};

}  // namespace infersweep::recipes
