#pragma once

#include "json/json.hpp"

namespace infersweep::recorder {

/// Loads a model at full size onto a runtime that only records, and returns the launches and floors
/// of its steps. scripts/lib/gpu_recordings.py writes the request and reads the result.
Json record_steps(const JsonField& request);

}  // namespace infersweep::recorder
