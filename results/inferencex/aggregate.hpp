#pragma once

#include "job/job.hpp"
#include "json/json.hpp"

namespace infersweep::results {

/// That of the point which the job measures.
std::string identity_of(const Job& job);

/// InferenceX's aggregate row, from the load generator's raw result. If `raw` is null, the row has
/// the labels alone.
Json aggregate_row(const Job& job, const Json& raw);

}  // namespace infersweep::results
