#pragma once

// What an engine's flags, variables and files say of its launch, for one that no label decided.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "plan/launch_plan.hpp"

namespace infersweep::sweep {

/// Returns the acceptance length that an engine's flags or variables force on it, if any.
std::optional<double> forced_length_in(const std::vector<std::string>& argv,
                                       const std::map<std::string, std::string>& environment);

/// Returns the label of a job whose server is forced to that length, or nothing if it is not
/// forced.
std::optional<Acceptance> acceptance_label_of(const Job& job, std::optional<double> forced_length);

bool loads_synthetic_weights(const plan::PlannedProcess& engine);

/// Returns how the launch contradicts the job's parallel sizes, speculation, offload or router, or
/// "". A variant may depart in DP attention, expert parallelism and speculation, since its name
/// tells its results apart.
std::string contradiction_in(const plan::LaunchPlan& launch, const plan::PlannedProcess& engine,
                             const Job& job);

}  // namespace infersweep::sweep
