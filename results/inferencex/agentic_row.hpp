#pragma once

// An agentic result row is InferenceX's aggregate of a replay, whose figures are nested.

#include <optional>
#include <string>
#include <string_view>

#include "inferencex/agentic_requests.hpp"
#include "inferencex/scraped_metrics.hpp"
#include "json/fields.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

/// Returns the members of an aggregate that are no labels, rounded as InferenceX rounds them.
Json replay_figures_of(const Job& job, const ReplayLog& log, const ScrapedMetrics& scraped,
                       std::optional<double> logged_capacity);

/// Returns those members of an aggregate.
Json replay_figures_in(const Json& aggregate);

/// Returns the sample's labels and its `conditions.replay`, with just InferenceX's keys.
Json aggregate_of(const Sample& sample);

/// Returns an aggregate's nested figures under the flat keys of the registry. A value of the wrong
/// type counts as absent.
Metrics metrics_in_aggregate(const Fields& row);

/// Throws, naming the member, if one of those figures has the wrong type.
void check_aggregate(const Fields& row);

/// Returns why InferenceX's gate fails a replay with these counts of measured requests, or "".
std::string replay_fault(double succeeded, double failed);

}  // namespace infersweep::results
