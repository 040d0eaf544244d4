#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_map>

#include "analysis/significance.hpp"
#include "results/store.hpp"

namespace infersweep::analysis {

/// How the logarithm of each verdict metric has varied from run to run, by a point's key.
using Noise = std::unordered_map<std::string, std::array<Scatter, results::verdict_metrics>>;

/// From each point's latest valid samples in `runs`, which have the newest first. A sample is only
/// ever set against others of its own launch.
Noise noise_in(const results::Store& store, std::span<const results::Run> runs);

}  // namespace infersweep::analysis
