#pragma once

#include "job/job.hpp"

namespace infersweep {

/// A sweep's defaults, which are InferenceX's, then the job's settings and its point. The server's
/// address is left for the caller. A rehearsal has those of its shortened load.
LoadOptions load_options_of(const Job& job);

/// Its traits are only what departs from a sweep's usual load.
Workload workload_of(Job job);

/// The `infersweep bench` command that sends that load.
std::vector<std::string> bench_command_of(const Job& job, const std::string& base_url,
                                          std::uint64_t prompt_seed);

}  // namespace infersweep
