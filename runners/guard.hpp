#pragma once

// How the things that a sweep started learn that it is gone. Its guard, a process beside it, sees
// the end of a pipe. A worker on the same machine does too, and one elsewhere misses the guard's
// heartbeat, which covers the loss of the whole machine.

#include <filesystem>

#include "platform/process.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// A guard is started with this as its first argument, and its ledger as the second.
inline constexpr const char* guard_argument = "guard";

int keep_guard(const std::filesystem::path& ledger);

/// Ends the guard, which then releases nothing.
void dismiss_guard(Process& guard);

/// The allocation within which a worker runs. Both members are empty outside a cluster.
struct ClusterJob {
  std::string id;

  /// They are written as the cluster writes them, with a space between the job's components.
  std::string nodes;
};

ClusterJob cluster_job_of(const Settings& settings);

/// A worker calls this. From then on the sweep's end is an interrupt, and a few seconds later an
/// exit. Throws if the launch was submitted twice, and the other worker is to do it.
void follow_sweep(const std::filesystem::path& work_folder, const Settings& settings);

}  // namespace infersweep::runners
