#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_map>

#include "analysis/significance.hpp"
#include "store/store.hpp"

namespace infersweep::analysis {

/// How the logarithm of each verdict metric has varied from run to run, by a point's key.
using Noise = std::unordered_map<std::string, std::array<Scatter, verdict_metrics>>;

/// Five samples have this many degrees of freedom.
inline constexpr double enough_freedom = 4;

/// Uses each point's latest valid samples, if it has enough. `runs` has the newest first.
Noise noise_in(const results::Store& store, std::span<const results::Run> runs);

}  // namespace infersweep::analysis
