#pragma once

#include "job/job.hpp"

namespace infersweep {

/// No rehearsal's prompts are nominally shorter.
inline constexpr int shortest_rehearsed_prompt = 32;

/// Returns the job that is launched and loaded: the job itself or, for a rehearsal, a short one on
/// one rank of the built-in engine.
Job as_run(const Job& job);

}  // namespace infersweep
