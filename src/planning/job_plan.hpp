#pragma once

#include "plan/launch_plan.hpp"
#include "recipes/planner.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

inline constexpr const char* script_recipe = "script";
inline constexpr const char* url_recipe = "external";

/// This is the settings' entry for a job that takes no machine of ours.
inline constexpr const char* elsewhere_entry = "(elsewhere)";

/// This is the entry for a rehearsal, which runs here whatever its label.
inline constexpr const char* rehearsal_entry = "(rehearsal)";

struct JobPlan : recipes::Planned {
  Job job;  ///< It has the site's folder for its model, if there is one.
  runners::Settings settings;

  /// Returns whether we may be unable to read the model's config here, though its engine can.
  [[nodiscard]] bool model_may_be_elsewhere() const;
};

/// Returns its label's settings, unless the job is a rehearsal or has a running server or a script.
runners::Settings settings_for(const Job& job, const recipes::RecipeBook& recipes,
                               const runners::Site& site);

/// Returns the srt-slurm recipe that decides the job's launch, or null if none does. Throws if it
/// is missing or wrong.
const srt::Recipe* srt_recipe_of(const Job& job, const recipes::RecipeBook& recipes,
                                 const runners::Site& site);

/// Gives a job its tunings' load and the labels of its srt-slurm recipe or imported tuning, and
/// notes whether it has any tuning. A job with no plan stays as it is.
void adopt_tunings(Job& job, const recipes::RecipeBook& recipes, const runners::Site& site);

/// Plans a job without the network or the model. Throws if its recipe or its load is wrong.
JobPlan plan_job(Job job, const recipes::RecipeBook& recipes, const runners::Site& site);

}  // namespace infersweep::sweep
