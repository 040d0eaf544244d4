#pragma once

#include "json/json.hpp"
#include "power/energy.hpp"

namespace infersweep::results {

/// Returns InferenceX's record of how the power figures were made, or why they were not.
Json power_validation_of(const power::Energy& energy, const std::string& raw_file);

}  // namespace infersweep::results
