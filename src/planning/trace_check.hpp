#pragma once

#include "job/job.hpp"

namespace infersweep::sweep {

/// Throws if the traces that the job is to replay cannot be had or have a mistake. Traces on the
/// hub are downloaded. A process reads each dataset once, and any thread may call this.
void check_traces(const Job& job);

/// Returns whether the job replays traces from a file or a folder.
bool has_local_traces(const Job& job);

}  // namespace infersweep::sweep
