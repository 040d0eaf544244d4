#pragma once

#include "recipes/planner.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::sweep {

/// Plans a job from its srt-slurm recipe and what the site supplies, and gives it the folder that
/// the recipe's name for its model stands for. Throws if the job cannot run as the recipe says.
recipes::Planned plan_from_srt_recipe(Job& job, const recipes::RecipeBook& recipes,
                                      const runners::Settings& settings,
                                      const recipes::Surroundings& surroundings);

}  // namespace infersweep::sweep
