#pragma once

// Planning a job from a tuning that `import-launchers` wrote.

#include "recipes/planner.hpp"
#include "recipes/recipe_book.hpp"

namespace infersweep::sweep {

/// Returns the imported tuning that states the job's launch, or null if none does. That of a
/// later folder goes first, and two of one folder are a mistake.
const recipes::Tuning* imported_tuning_of(const Job& job, const recipes::RecipeBook& recipes);

/// Gives the job the labels of what is launched, since its script has decided that. Throws if the
/// entry asks for something that the tuning would not do.
recipes::Planned plan_from_imported_tuning(Job& job, const recipes::Tuning& tuning,
                                           const recipes::Surroundings& surroundings);

}  // namespace infersweep::sweep
