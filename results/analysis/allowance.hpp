#pragma once

// How much of a difference between two measurements the machine could explain.

#include <string>

#include "analysis/measurement.hpp"

namespace infersweep::analysis {

/// Returns the logarithm of the factor by which contention and the throttling of GPUs can have made
/// `slower` slower than `faster`. It is 0 for two measurements on a quiet machine.
double contention_allowance(const Measurement& slower, const Measurement& faster);

/// Says in words what held `side` back, compared with `other`, or returns "".
std::string describe_contention(const Measurement& side, const Measurement& other);

}  // namespace infersweep::analysis
