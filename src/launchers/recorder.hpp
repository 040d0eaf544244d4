#pragma once

#include <functional>
#include <vector>

#include "launchers/point.hpp"
#include "launchers/sandbox.hpp"
#include "recipes/recipe_book.hpp"

namespace infersweep::launchers {

/// Runs the script for each of its points, and gives each a launch or a failure. It then adds and
/// runs the points that verify their drafts, and the probes. Any thread may call this.
void record_points(Script& script, const Sandbox& sandbox, const recipes::RecipeBook& recipes);

}  // namespace infersweep::launchers
