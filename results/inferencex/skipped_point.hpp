#pragma once

// A point that was selected and cannot be run stands in its run's plan, with the reason in its
// workload. So it stays missing wherever the run is copied to.

#include <string>

#include "samples/point.hpp"
#include "samples/records.hpp"

namespace infersweep::results {

/// An identity needs lengths, so an agentic job gets 1 and 1.
PlannedPoint skipped_point(Job job, const std::string& reason);

/// Returns "" for any other point.
std::string why_skipped(const Point& point);

}  // namespace infersweep::results
