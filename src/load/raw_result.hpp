#pragma once

#include <string>

#include "json/json.hpp"
#include "load/validity.hpp"

namespace infersweep::load {

/// Returns the load's summary and settings in the format of InferenceX's client, with our own keys.
Json raw_result(const MeasuredLoad& measured, const LoadOptions& options);

/// Returns JSON Lines, with one line for each request that was sent.
std::string request_lines(const Measurement& measurement);

}  // namespace infersweep::load
