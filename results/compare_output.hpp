#pragma once

#include <span>
#include <string>

#include "results/compare.hpp"

namespace infersweep::results {

/// The head run's main metrics, each with its change, then notes.
std::string comparison_as_table(std::span<const Comparison> comparisons);
std::string comparison_as_markdown(std::span<const Comparison> comparisons);

/// An array with each point's identity keys, verdict, and both sides of every metric.
std::string comparison_as_json(std::span<const Comparison> comparisons);

}  // namespace infersweep::results
