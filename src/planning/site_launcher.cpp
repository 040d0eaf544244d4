#include "planning/site_launcher.hpp"

namespace infersweep::sweep {

bool suits_launcher(const Job& job, const recipes::RecipeBook& recipes) {
  const Setup& setup = job.setup;
  const bool repeats_stored_launch =
      recipes.has(setup.framework) && recipes.at(setup.framework).is_finished;
  // InferenceX's launchers start SGLang or vLLM for a framework that they do not know, and that
  // engine's figures would be stored as ours.
  return !setup.mock && !repeats_stored_launch && setup.framework != builtin_framework;
}

bool passes_over_launcher(const Job& job, const recipes::RecipeBook& recipes,
                          const runners::Site& site) {
  const runners::Settings settings = settings_for(job, recipes, site);
  return settings.entry != elsewhere_entry && !settings.script.empty() &&
         settings.script_takes.empty() && suits_launcher(job, recipes);
}

}  // namespace infersweep::sweep
