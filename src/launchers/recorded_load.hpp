#pragma once

#include "job/job.hpp"
#include "launchers/launch.hpp"

namespace infersweep::launchers {

/// Adds the options in which the script's load departs from the job's usual one, and a fixed-length
/// load's counts of requests. Throws NotCarried for a load that ours cannot repeat.
void add_load(const Recording& recording, const Call& load, const Job& job, Launch& launch);

}  // namespace infersweep::launchers
