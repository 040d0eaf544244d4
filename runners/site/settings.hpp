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
};

struct ContainerSettings {
  std::string runtime;               ///< "docker", "podman", "apptainer" or "pyxis".
  std::vector<std::string> command;  ///< Its program and global options. For Pyxis, enroot's.
  std::vector<std::string> options;  ///< For each container.
  std::string image_folder;          ///< Where Apptainer's and Pyxis's image files are kept.
  bool only_on_nodes = false;

  /// Whether its containers outlive the command that started them.
  [[nodiscard]] bool detaches() const { return runtime == "docker" || runtime == "podman"; }
};

struct SlurmSettings {
  std::string partition;
  std::string account;
  std::string time_limit;
  std::string gres = "gpu";  ///< Without its count. "none" asks for nothing.
  std::string memory;
  std::vector<std::string> options;
  std::vector<std::string> step_options;
  int max_jobs = 4;
  int poll_seconds = 10;
  int controller_seconds = 900;
  int heartbeat_seconds = 30;
};

/// Wildcard patterns and their values, in order of precedence.
using Patterns = std::vector<std::pair<std::string, std::string>>;

/// The value of the first pattern that matches.
std::optional<std::string> first_match(const Patterns& patterns, const std::string& name);

bool matches(const std::string& pattern, const std::string& name);

struct Settings {
  std::string entry;   ///< Its key in the site file. Empty if no runner serves the label.
  std::string device;  ///< "cpu", "cuda" or "hip".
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
  std::string script;     ///< Launches the frameworks that have no recipe.
  std::string node_name;  ///< The label's first in the runners file.

  [[nodiscard]] bool uses_gpus() const { return device != "cpu"; }

  /// Whether a launch's nodes are machines of a cluster. Otherwise they are all this machine.
  [[nodiscard]] bool is_on_cluster() const { return slurm.has_value(); }

  /// Returns what a launch asks of its cluster that can change a result.
  [[nodiscard]] std::vector<std::string> cluster_resources() const {
    return slurm ? std::vector{slurm->memory, slurm->gres, slurm->partition}
                 : std::vector<std::string>();
  }

  /// The virtual environment that stands in for an image, or "".
  [[nodiscard]] std::string venv_for(const std::string& image) const;

  /// What the container of a process with that image runs, or "" if it gets none.
  [[nodiscard]] std::string container_image_for(const std::string& image) const;

  /// "podman IMAGE", "venv FOLDER" or "".
  [[nodiscard]] std::string describe_home_of(const std::string& image) const;

  /// `environment`, over those that name the network's devices.
  [[nodiscard]] std::map<std::string, std::string> variables() const;
};

}  // namespace infersweep::runners
