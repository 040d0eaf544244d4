#pragma once

#include "matrix/job.hpp"
#include "plan/launch_plan.hpp"
#include "recipes/recipe.hpp"

namespace infersweep::recipes {

/// A pure function. Throws if the job asks for something that the engine does not support.
plan::LaunchPlan plan_launch(const matrix::Job& job, const Recipe& recipe,
                             const Surroundings& surroundings);

}  // namespace infersweep::recipes
