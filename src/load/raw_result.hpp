#pragma once

#include <string>

#include "load/validity.hpp"
#include "metrics/metrics.hpp"

namespace infersweep::load {

/// Returns the load's summary and settings in the format of InferenceX's client, with our own keys.
/// It is one line of JSON. `weights` and `power` are left out if they are empty.
std::string raw_result(const MeasuredLoad& measured, const LoadOptions& options,
                       const std::string& weights = "", const Metrics& power = {});

/// Returns JSON Lines, with one line for each request that was sent.
std::string request_lines(const Measurement& measurement);

}  // namespace infersweep::load
