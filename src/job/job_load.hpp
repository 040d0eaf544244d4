#pragma once

#include "job/job.hpp"

namespace infersweep {

/// Returns whether the settings name a dataset of traces, which only an agentic job replays.
bool names_traces(const LoadSettings& settings);

/// Applies the job's settings and its point to a sweep's defaults, which are InferenceX's. The
/// server's address is left for the caller. A rehearsal gets the options of its shortened load.
LoadOptions load_options_of(const Job& job);

/// The workload's traits are only what departs from a sweep's usual load.
Workload workload_of(Job job);

/// Returns the `infersweep bench` command that sends the job's load.
std::vector<std::string> bench_command_of(const Job& job, const std::string& base_url,
                                          std::uint64_t prompt_seed);

}  // namespace infersweep
