#pragma once

#include <span>
#include <string>

#include "analysis/compare.hpp"
#include "tables/table.hpp"

namespace infersweep::analysis {

/// Returns a table of the head's main metrics and their changes, with the worst first, and notes.
/// `lists_missing` is for a base whose every point the head was meant to have.
results::Sheet comparison_sheet(std::span<const Comparison> comparisons, bool lists_missing = true);

/// Returns an array with each point's identity keys, verdict, and both sides of every metric.
std::string comparison_as_json(std::span<const Comparison> comparisons);

Json roofline_as_json(const std::optional<fit::Roofline>& roofline);

/// Returns a text such as "1 regressed, 12 unchanged".
std::string tally_of(std::span<const Comparison> comparisons);

}  // namespace infersweep::analysis
