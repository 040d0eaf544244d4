#pragma once

#include <string>

#include "json/json.hpp"
#include "load/validity.hpp"

namespace infersweep::load {

/// Returns the metrics of the successful requests, under the keys of InferenceX's client, then
/// ours. A latency that no request defines is left out.
Json raw_result(const MeasuredLoad& measured, const LoadOptions& options);

/// Returns JSON Lines, with one line for each request that was sent.
std::string request_lines(const Measurement& measurement);

}  // namespace infersweep::load
