#pragma once

// What a job's labels demand of its recipe, beyond what `supports` can say.

#include <cstdint>
#include <set>
#include <string>

#include "job/job.hpp"
#include "plan/launch_plan.hpp"

namespace infersweep::recipes {

/// Returns the acceptance length that the job is forced to. Throws if that many draft tokens cannot
/// yield it, or if the table has no figure for them.
double forced_length_of(const Job& job, std::int64_t draft_tokens);

/// Throws if the job offloads KV pages and the size of that tier is unknown.
void require_offload_size(const Job& job);

/// Throws if a plan that used only these variables would run otherwise than the job's labels say.
/// A recipe may know nothing of a setting, and an override may replace the flag that held it.
void require_settings_in_plan(const Job& job, const std::set<std::string>& used_variables);

/// Throws if the launch has Dynamo's mock workers and the job is not labelled so.
void require_mock_label(const Job& job, const plan::LaunchPlan& launch);

}  // namespace infersweep::recipes
