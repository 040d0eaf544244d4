#pragma once

// The names that InferenceX's launchers give to a row's benchmark script.

#include <string>

#include "job/job.hpp"
#include "launchers/recording.hpp"
#include "platform/files.hpp"

namespace infersweep::launchers {

/// Returns the engine that the job's framework names, or "" if no tuning can be imported for it.
std::string engine_of(const Job& job);

/// Returns the paths within the checkout that a single-node job's launcher tries, in their order.
Words script_candidates_of(const Job& job, const fs::path& checkout);

/// Returns a name such as "dsr1_fp4_b200" or "agentic-dsv4_fp4_b200_vllm_mtp".
std::string tuning_name_of(const std::string& script);

}  // namespace infersweep::launchers
