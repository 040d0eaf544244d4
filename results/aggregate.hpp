#pragma once

#include "base/json.hpp"
#include "matrix/job.hpp"

namespace infersweep::results {

/// That of the point which the job measures.
std::string identity_of(const matrix::Job& job);

/// InferenceX's aggregate row, from the load generator's raw result. If `raw` is null, the row has
/// the labels alone.
Json aggregate_row(const matrix::Job& job, const Json& raw);

}  // namespace infersweep::results
