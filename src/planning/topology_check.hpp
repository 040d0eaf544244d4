#pragma once

#include "job/job.hpp"

namespace infersweep::sweep {

/// Throws if the job is for our own engine and its model cannot be divided as it asks, so that this
/// costs no allocation. The engine knows the finer limits, and other engines have their own.
void check_topology(const Job& job);

}  // namespace infersweep::sweep
