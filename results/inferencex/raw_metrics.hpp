#pragma once

#include "job/job.hpp"
#include "metrics/metrics.hpp"

namespace infersweep::results {

/// Returns the throughputs and latencies of a raw result in the format of InferenceX's client. They
/// are for each of the job's GPUs, and in seconds.
Metrics metrics_of_raw(const Job& job, const Json& raw);

}  // namespace infersweep::results
