#pragma once

// What a site file says of one runner label. docs/runners.md describes each key.

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace infersweep::runners {

struct Mount {
  std::string source;
  std::string target;
  bool read_only = false;
  std::string tmpfs_options;  ///< They are a text such as "size=100%,mode=1777".

  [[nodiscard]] bool is_tmpfs() const { return source == "tmpfs"; }
};

struct ContainerSettings {
  std::string runtime;               ///< It is "docker", "podman", "apptainer" or "pyxis".
  std::vector<std::string> command;  ///< It is the program (Pyxis: enroot) and its global options.
  std::vector<std::string> options;  ///< Each container gets these.
  std::string image_folder;          ///< Apptainer's and Pyxis's image files are kept here.
  bool only_on_nodes = false;

  /// Returns whether its containers outlive the command that started them.
  [[nodiscard]] bool detaches() const { return runtime == "docker" || runtime == "podman"; }
};

/// How a job gets the nodes of one kind of hardware. What is empty is as for any job of the runner.
struct HardwareSettings {
  std::string partition;
  std::string gres;
  std::string constraint;
  std::optional<int> gpus_per_node;
  std::vector<std::string> options;
};

struct SlurmSettings {
  std::string partition;
  std::string account;
  std::string time_limit;
  std::string gres = "gpu";  ///< It has no count. "none" asks for nothing.
  std::string memory;
  std::vector<std::string> options;
  std::vector<std::string> step_options;
  int max_jobs = 4;
  int poll_seconds = 10;
  int controller_seconds = 900;
  int heartbeat_seconds = 30;
  std::map<std::string, HardwareSettings> hardware;  ///< Its keys are in lower case.

  /// A job asks for these nodes. It has a list as for --nodelist for each of the job's components.
  std::vector<std::string> node_lists;
};

/// Wildcard patterns and their values, in order of precedence.
using Patterns = std::vector<std::pair<std::string, std::string>>;

std::optional<std::string> first_match(const Patterns& patterns, const std::string& name);

bool matches(const std::string& pattern, const std::string& name);

/// What a site supplies to the launches of srt-slurm recipes.
struct SrtSettings {
  std::string configs;  ///< This folder has the set-up scripts, as srt-slurm's own `configs` does.
  Patterns revisions;   ///< These give the revision of srt-slurm to follow, by a recipe's name.
};

struct Settings {
  std::string entry;   ///< It is the key in the site file, or empty if no runner serves the label.
  std::string device;  ///< It is "cpu", "cuda" or "hip".
  std::optional<int> gpus_per_node;
  std::optional<int> cores;
  bool exclusive = false;
  std::string program_folder;
  std::optional<SlurmSettings> slurm;
  std::optional<ContainerSettings> container;
  std::string interface;
  std::vector<std::string> rdma_devices;
  std::vector<Mount> mounts;
  std::map<std::string, std::string> environment;
  std::map<std::string, std::string> models;
  Patterns images;
  Patterns venvs;
  std::string script;        ///< It is the label's launcher.
  std::string script_takes;  ///< It is "all" or "rest", or empty if the site does not say.
  std::string node_name;     ///< It is the label's first node in the runners file.
  SrtSettings srt;

  /// The label names this hardware, here in lower case. It is empty if no label chose the runner.
  std::string hardware;

  [[nodiscard]] bool uses_gpus() const { return device != "cpu"; }

  /// Returns whether a launch's nodes are a cluster's. Otherwise they are all this machine.
  [[nodiscard]] bool is_on_cluster() const { return slurm.has_value(); }

  /// Returns what a launch asks of its cluster that can change a result.
  [[nodiscard]] std::vector<std::string> cluster_resources() const;

  /// Returns the virtual environment that stands in for an image, or "".
  [[nodiscard]] std::string venv_for(const std::string& image) const;

  /// Returns what the container of a process with that image runs, or "" if it gets none.
  [[nodiscard]] std::string container_image_for(const std::string& image) const;

  /// Returns "podman IMAGE", "venv FOLDER" or "".
  [[nodiscard]] std::string describe_home_of(const std::string& image) const;

  /// Returns `environment`, over the variables that name the network's devices.
  [[nodiscard]] std::map<std::string, std::string> variables() const;
};

}  // namespace infersweep::runners
