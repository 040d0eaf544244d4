#pragma once

#include <string>

#include "base/json.hpp"
#include "load/record.hpp"

namespace infersweep::load {

/// The metrics of the successful requests, under the keys of InferenceX's client, then ours.
/// A latency that no request defines is left out.
Json raw_result(const Measurement& measurement, const std::string& backend,
                const std::string& model);

}  // namespace infersweep::load
