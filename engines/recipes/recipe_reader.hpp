#pragma once

// Reads the files of recipes and tunings. Each function throws one Error that lists every problem,
// except those that need a trial.

#include <filesystem>
#include <functional>

#include "recipes/recipe.hpp"

namespace infersweep::recipes {

/// A file that it includes is looked for in `folder`, and then among the bundled recipes.
Recipe read_recipe(const std::filesystem::path& file, const std::filesystem::path& folder);

using RecipeOfFramework = std::function<const Recipe*(const std::string& framework)>;

/// `imported_recipe_of` returns the recipe that an imported tuning rests on, or null for none.
Tuning read_tuning(const std::filesystem::path& file, const RecipeOfFramework& imported_recipe_of);

}  // namespace infersweep::recipes
