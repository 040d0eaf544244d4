#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "platform/process.hpp"
#include "runners/launch/node.hpp"

namespace infersweep::runners {

/// All that a worker needs for deploying a plan.
struct Launch {
  Settings settings;
  plan::LaunchPlan plan;
  std::filesystem::path work_folder;  ///< Its name is the launch's.
  std::filesystem::path log_folder;

  // Containers get these, beside the site's.
  std::vector<Mount> mounts;
  std::map<std::string, std::string> inherited;

  /// Its servers want this key, unless it is empty. The worker chooses it, and it is never stored.
  std::string api_key;

  /// This JSON pins the built-in engine's GPU kernels, unless it is empty. It is no part of the
  /// plan, since a launch with it is the same launch as the one that it was taken from.
  std::string kernel_choices;

  [[nodiscard]] std::filesystem::path kernel_choices_file() const {
    return folder() / "kernel-choices.json";
  }

  /// Returns the folder for the plan's files, and for whatever the processes write there.
  [[nodiscard]] std::filesystem::path folder() const { return log_folder / "files"; }

  [[nodiscard]] std::filesystem::path log_of(const std::string& process) const;
  [[nodiscard]] std::filesystem::path setup_record_of(const std::string& process) const;

  /// Returns the lock for the set-ups that run in that venv, or with "" outside any.
  [[nodiscard]] std::filesystem::path setup_lock_of(const std::string& venv) const;
};

/// One real node of a process.
struct Seat {
  int node = 0;
  std::vector<Gpu> visible_gpus;
};

struct StartedProcess {
  std::string name;
  plan::Endpoint endpoint;
  Command command;  ///< It is the plan's command with its gaps filled. Its `output` is the log.
  std::map<std::string, std::string> files;
  int node = 0;             ///< Its endpoint is there.
  std::vector<Gpu> gpus;    ///< These are its own, on all of its nodes.
  std::vector<Seat> seats;  ///< Only an MPI job on a cluster has several.

  // Each of these is a private folder on its nodes, or "" if it needs none.
  std::string scratch;
  std::string mpi_session;

  std::string home;  ///< It describes the container or virtual environment, or is "".
  std::string venv;
  Image image;  ///< It is empty outside a container.
  std::vector<std::vector<std::string>> setup;
  std::vector<std::string> installed;  ///< The set-up gave these, once it has run.

  /// These are the planned flags that its version lacks, each with what took its place, or "".
  std::map<std::string, std::string> flag_changes;
  std::string why_unchecked;  ///< It says why its flags could not be fitted, or is "".

  /// Returns those of its private folders that its nodes have to make. Under Docker and Podman they
  /// exist only within the container, whose user may be anybody and leave what we cannot remove.
  [[nodiscard]] std::vector<std::string> folders_on_nodes(const Settings& settings) const;
};

/// Returns the value that the last "--flag value" or "--flag=value" gives, or "".
std::string flag_value(std::string_view flag, const std::vector<std::string>& argv);

struct Wrapped {
  Command command;
  std::string container;  ///< It names a container that can outlive the command, or is "".
};

/// Returns what starts a process on its node: within its venv or container, under a supervisor.
/// `nodes` has the survey of each of its seats.
Wrapped wrap(const StartedProcess& process, const plan::PlannedProcess& planned,
             const Launch& launch, const std::vector<Survey>& nodes);

}  // namespace infersweep::runners
