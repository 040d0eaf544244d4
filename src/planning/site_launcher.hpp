#pragma once

// Which jobs a site's launcher can take from the recipes.

#include "planning/job_plan.hpp"

namespace infersweep::sweep {

inline constexpr const char* passed_over_launcher_warning =
    "a recipe launches it, and not its runner's 'script'; in the site file, 'script-takes: all' "
    "gives it to the script, and 'script-takes: rest' leaves it so";

/// Returns whether `script-takes: all` gives the job to its label's launcher.
bool suits_launcher(const Job& job, const recipes::RecipeBook& recipes);

/// Returns whether its label has a launcher that could take the job, while the site file does not
/// say whether it should.
bool passes_over_launcher(const Job& job, const recipes::RecipeBook& recipes,
                          const runners::Site& site);

}  // namespace infersweep::sweep
