#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform/process.hpp"
#include "runners/devices/gpus.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// The resource limits for a container of Docker or Podman on this machine, as `--ulimit` takes
/// them: "memlock" is "-1". They are what NVIDIA asks for its images, or as near as the runtime may
/// go, since a limit that it may not set keeps the container from starting.
std::map<std::string, std::string> container_limits(const ContainerSettings& container);

/// What one container gets.
struct Enclosure {
  std::string name;
  std::string image;  ///< An Image's handle.
  std::vector<Mount> mounts;
  std::string device;  ///< "cpu", "cuda" or "hip".
  std::vector<Gpu> gpus;
  std::vector<int> cpus;  ///< Empty means all.
  bool has_rdma = false;
  bool may_have_start_up_file = false;        ///< The Image's.
  std::map<std::string, std::string> limits;  ///< For Docker and Podman, from container_limits().

  /// An empty folder on the node, in which Apptainer keeps changes to the image. Without one the
  /// image is read-only there.
  std::string overlay_folder;
};

struct Contained {
  Command command;
  std::vector<std::string> step_options;  ///< For srun. Pyxis has no command of its own.
};

/// A pure function. The container shares the host's network and shared memory, and of its variables
/// has only those of `inner`. Secrets stay out of every argv.
Contained contained(const Command& inner, const ContainerSettings& container,
                    const Enclosure& enclosure);

/// Ends and removes a container of a runtime that detaches.
std::vector<std::string> removal_of(const ContainerSettings& container, const std::string& name);

}  // namespace infersweep::runners
