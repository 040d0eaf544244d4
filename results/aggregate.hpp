#pragma once

#include "base/json.hpp"
#include "matrix/job.hpp"

namespace infersweep::results {

/// The aggregate keys that make two samples the same point: the whole topology and workload, and
/// whether the weights were real. The image and all else that a comparison varies stay out.
Json identity_of(const matrix::Job& job);

/// InferenceX's aggregate row, from the load generator's raw result. If `raw` is null, the row has
/// the labels alone.
Json aggregate_row(const matrix::Job& job, const Json& raw);

}  // namespace infersweep::results
