#pragma once

#include "runners/runner.hpp"

namespace infersweep::runners {

/// Starts each process on this machine, outside any container, under a supervisor and
/// with a free loopback port.
std::unique_ptr<Deployment> launch_locally(const plan::LaunchPlan& plan,
                                           const std::filesystem::path& folder);

}  // namespace infersweep::runners
