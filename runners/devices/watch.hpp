#pragma once

// Finding out whether anybody else used a launch's devices while it was measured.

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "metrics/metrics.hpp"
#include "platform/process_table.hpp"
#include "runners/devices/gpus.hpp"

namespace infersweep::runners {

/// This variable holds a launch's name, in its worker and its supervisors.
inline constexpr const char* launch_variable = "INFERSWEEP_LAUNCH";

/// `ps` shows a worker under this name.
inline constexpr const char* worker_name = "sweep-worker";

/// Returns a launch's processes on this machine, as far as they descend from its worker or
/// supervisors, or are in a Slurm step that one of those has started.
std::set<int> family_of_launch(const std::string& launch, const std::vector<LiveProcess>& all);

struct ForeignUse {
  std::string foreign_process;  ///< It says who else used the devices, or "".
  std::string why_unknown;
  Contention contention;  ///< This is about the cores, also for a job on GPUs.
};

class DeviceWatch {
 public:
  virtual ~DeviceWatch() = default;

  /// Returns what it has seen since its construction.
  virtual ForeignUse finish() = 0;
};

/// The engine must be up, since those who use the GPUs now may be taken for it.
std::unique_ptr<DeviceWatch> watch_gpus(std::string device, std::vector<Gpu> gpus,
                                        std::string launch);

/// Describes any process that is on the GPU, or returns "".
std::string describe_user_of(const std::string& device, const Gpu& gpu);

}  // namespace infersweep::runners
