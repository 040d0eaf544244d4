#pragma once

#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "recipes/blueprint.hpp"
#include "recipes/effects.hpp"
#include "recipes/recipe.hpp"
#include "recipes/variables.hpp"

namespace infersweep::recipes {

struct Planned {
  plan::LaunchPlan launch;
  Service service;
  LoadSettings load;                 ///< The layers ask for this. The entry's own goes first.
  std::vector<std::string> tunings;  ///< These are the tunings that apply.
  std::string kv_cache_dtype;        ///< The entry or its tunings set it.
  std::string obstacle;              ///< It says why the plan can only be printed, or "".

  /// It names the files that the site must still supply, or is "". Without them a run refuses it.
  std::string missing;

  std::string recipe;                        ///< It is the name of the recipe that made the plan.
  std::vector<const TuningSource*> sources;  ///< These are the tunings'. The recipe owns them.
  std::set<std::string> used_variables;      ///< The processes' plans have looked these up.
  std::string layout_location;  ///< It is the "file:line" of an srt-slurm recipe's resources.
  Effects effects;
};

/// Returns the layers of the job's overrides and variant. Throws RecipeError for a mistake in them.
std::vector<Layer> layers_of_entry(const Job& job);

/// This is a pure function. Throws RecipeError for a mistake in the recipe or in the entry's
/// overrides, and Error if the job asks for something that the engine does not support.
Planned plan_launch(const Job& job, const Recipe& recipe, const Surroundings& surroundings,
                    const Blueprint* blueprint = nullptr);

}  // namespace infersweep::recipes
