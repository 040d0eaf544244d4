#pragma once

#include <cstdint>
#include <string>

#include "eval/gsm8k.hpp"
#include "planning/job_plan.hpp"

namespace infersweep::sweep {

/// The hash is equal for plans that differ only in secrets and in where things are installed.
std::uint64_t launch_hash_of(const JobPlan& plan);

/// The key is equal for jobs that one server can serve in turn, and 0 for one that needs its own.
std::uint64_t server_key_of(const JobPlan& plan, bool fresh_server = false);

/// The key is equal for the jobs of a config that differ only in their concurrency.
std::uint64_t curve_key_of(const Job& job);

/// The hash changes with whatever is known, before the launch, to change the job's result. Moving
/// the program or the model does not. Launches `side_by_side` on this machine share its cores.
std::string resume_hash_of(const JobPlan& plan, const eval::Gsm8kOptions& eval, int side_by_side);

/// Returns whether a stored resume_hash_of() shows other inherited variables than this process has.
bool has_other_variables(const std::string& resume_hash);

}  // namespace infersweep::sweep
