#pragma once

#include "job/job.hpp"
#include "srt/recipe.hpp"

namespace infersweep::srt {

/// Returns the options with which our load generator sends what the recipe's benchmark would.
/// Throws a Mistake for a benchmark that it cannot stand in for, or that is not the job's scenario.
LoadSettings load_of(const Recipe& recipe, const Job& job);

}  // namespace infersweep::srt
