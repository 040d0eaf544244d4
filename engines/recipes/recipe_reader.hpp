#pragma once

// Reads the files of recipes and tunings. Each function throws one Error that lists every problem,
// except those that need a trial.

#include <filesystem>

#include "recipes/recipe.hpp"

namespace infersweep::recipes {

/// A file that it includes is looked for in `folder`, and then among the bundled recipes.
Recipe read_recipe(const std::filesystem::path& file, const std::filesystem::path& folder);

Tuning read_tuning(const std::filesystem::path& file);

}  // namespace infersweep::recipes
