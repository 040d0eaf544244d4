#pragma once

#include "job/job.hpp"

namespace infersweep {

/// No rehearsal's prompts are nominally shorter.
inline constexpr int shortest_rehearsed_prompt = 32;

/// The job that is launched and loaded. For a rehearsal that is a short one on one rank of the
/// built-in engine, and for any other job the job itself.
Job as_run(const Job& job);

}  // namespace infersweep
