#pragma once

// InferenceX's forms of what a run holds beside its result rows.

#include <span>

#include "json/json.hpp"
#include "samples/records.hpp"
#include "samples/sample.hpp"

namespace infersweep::results {

ChangelogEntry read_changelog_entry(std::string_view base_ref, std::string_view head_ref,
                                    const JsonField& entry);

/// Returns the text of agg_eval_all.json, with a row for each stored sample that has a score.
std::string eval_aggregate_of(std::span<const Sample> samples);

/// Returns the text of run_stats.json.
std::string run_stats_of(std::span<const SuccessCount> counts);

}  // namespace infersweep::results
