#pragma once

#include "plan/launch_plan.hpp"
#include "recipes/planner.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

inline constexpr const char* script_recipe = "script";
inline constexpr const char* url_recipe = "external";

/// The entry of the settings for a job that takes no machine of ours.
inline constexpr const char* elsewhere_entry = "(elsewhere)";

/// That of a rehearsal, which runs here whatever its label.
inline constexpr const char* rehearsal_entry = "(rehearsal)";

struct JobPlan : recipes::Planned {
  Job job;  ///< With the site's folder for its model, if there is one.
  runners::Settings settings;

  /// Whether we may be unable to read its config here, though its engine can.
  [[nodiscard]] bool model_may_be_elsewhere() const;
};

/// Those of its label, unless it is a rehearsal, its server is running already or a script
/// launches it.
runners::Settings settings_for(const Job& job, const recipes::RecipeBook& recipes,
                               const runners::Site& site);

/// Gives a job the load that its tunings ask for, and says whether it has any. A job that has no
/// plan is left as it is.
void adopt_tunings(Job& job, const recipes::RecipeBook& recipes, const runners::Site& site);

/// Plans a job without touching the network or the model. Throws if its recipe or its load is
/// wrong.
JobPlan plan_job(Job job, const recipes::RecipeBook& recipes, const runners::Site& site);

}  // namespace infersweep::sweep
