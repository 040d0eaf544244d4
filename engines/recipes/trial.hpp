#pragma once

#include <set>
#include <string>

#include "recipes/recipe.hpp"
#include "yaml/problems.hpp"

namespace infersweep::recipes {

/// Tries every template of a recipe, of its tunings and of an entry's layers on a made-up job, and
/// adds a problem for each wrong name or kind, whether or not any job would get that far.
/// Returns the names of the variables that the tried templates refer to.
std::set<std::string> try_out(const Recipe& recipe, const std::vector<Layer>& of_entry,
                              Problems& problems);

}  // namespace infersweep::recipes
