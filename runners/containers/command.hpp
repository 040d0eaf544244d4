#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/process.hpp"
#include "runners/devices/gpus.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// Returns the limits for a container of Docker or Podman on this machine, as `--ulimit` takes
/// them: "memlock" is "-1". They are what NVIDIA asks for its images, or as near as the runtime may
/// go, since a limit that it may not set keeps the container from starting.
std::map<std::string, std::string> container_limits(const ContainerSettings& container);

struct Enclosure {
  std::string name;
  std::string image;  ///< It is an Image's handle.
  std::vector<Mount> mounts;
  std::string device;  ///< It is "cpu", "cuda" or "hip".
  std::vector<Gpu> gpus;
  std::vector<int> cpus;  ///< Empty means all.
  bool has_rdma = false;
  bool may_have_start_up_file = false;        ///< It comes from the Image.
  std::map<std::string, std::string> limits;  ///< Docker and Podman get these container_limits().

  /// Apptainer keeps changes in this empty folder on the node. Without it the image is read-only.
  std::string overlay_folder;

  /// Pyxis runs a container as the user, unless this is set. Installers such as apt refuse that.
  bool needs_root = false;
};

struct Contained {
  Command command;

  /// They are for srun, since Pyxis has no command. The caller adds the container's `options`.
  std::vector<std::string> step_options;
};

/// This is a pure function. The container shares the host's network and shared memory, and has only
/// the variables of `inner`. Secrets stay out of every argv.
Contained contained(const Command& inner, const ContainerSettings& container,
                    const Enclosure& enclosure);

/// Returns the command that ends and removes a container of a runtime that detaches.
std::vector<std::string> removal_of(const ContainerSettings& container, const std::string& name);

}  // namespace infersweep::runners
