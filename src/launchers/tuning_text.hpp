#pragma once

#include <string>

#include "launchers/point.hpp"
#include "recipes/recipe.hpp"

namespace infersweep::launchers {

/// Returns the file of the tuning that repeats the script's launches.
std::string tuning_text_of(const Script& script, const recipes::TuningSource& source);

/// Returns what the script's tuning leaves out, or adds.
std::set<std::string> notes_of(const Script& script);

}  // namespace infersweep::launchers
