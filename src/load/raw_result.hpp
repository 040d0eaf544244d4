#pragma once

#include <string>

#include "load/validity.hpp"
#include "metrics/metrics.hpp"

namespace infersweep::load {

/// What a raw result says beside the load's own figures. An empty part is left out.
struct RawExtras {
  std::string weights;
  Metrics power;
};

/// Returns the load's summary and settings in the format of InferenceX's client, with our own keys.
/// It is one line of JSON.
std::string raw_result(const MeasuredLoad& measured, const LoadOptions& options,
                       const RawExtras& extras = {});

/// Returns JSON Lines, with one line for each request that was sent.
std::string request_lines(const Measurement& measurement);

}  // namespace infersweep::load
