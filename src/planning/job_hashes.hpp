#pragma once

#include <cstdint>
#include <string>

#include "eval/gsm8k.hpp"
#include "planning/job_plan.hpp"

namespace infersweep::sweep {

/// Equal for plans whose processes differ only in their secrets and in where things are installed.
std::uint64_t launch_hash_of(const JobPlan& plan);

/// Equal for jobs that one server can serve in turn. 0 for one that needs its own.
std::uint64_t server_key_of(const JobPlan& plan, bool fresh_server = false);

/// Equal for the jobs of a config that differ only in their concurrency.
std::uint64_t curve_key_of(const Job& job);

/// Changes with whatever would change the job's result, as far as that is known before its launch.
/// It stays the same if the program or the model is only moved.
/// Launches `side_by_side` on this machine share its cores.
std::string resume_hash_of(const JobPlan& plan, const eval::Gsm8kOptions& eval, int side_by_side);

/// Whether a stored result of resume_hash_of() shows other inherited variables than this process
/// has.
bool has_other_variables(const std::string& resume_hash);

}  // namespace infersweep::sweep
