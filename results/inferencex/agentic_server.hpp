#pragma once

// The servers' part of InferenceX's agentic aggregate.

#include <optional>
#include <string_view>

#include "inferencex/agentic_requests.hpp"
#include "inferencex/scraped_metrics.hpp"
#include "json/json.hpp"

namespace infersweep::results {

/// Returns the aggregate's `server_metrics`, in which whatever the engine does not export is null.
/// The client's counts of tokens stand in for the server's, and a capacity from the logs goes
/// before one from the metrics.
Json server_metrics_of(const ScrapedMetrics& metrics, std::string_view framework,
                       const ReplayLog& log, std::optional<double> logged_capacity);

/// Returns the share of prompt tokens that any tier of the servers' caches held.
std::optional<double> cache_hit_rate_in(const ScrapedMetrics& metrics);

}  // namespace infersweep::results
