#pragma once

// How a recipe forces its engine's acceptance length, which each engine is told in its own way.

#include <optional>

#include "srt/recipe.hpp"

namespace infersweep::srt {

bool speculates(const Recipe& recipe);

/// Returns the acceptance length that the recipe itself forces on the workers that decode, if any.
std::optional<double> forced_length_in(const Recipe& recipe);

/// Returns the role with its engine forced to `length`, or with real acceptance for none.
Role with_acceptance(const Recipe& recipe, Role role, std::optional<double> length);

}  // namespace infersweep::srt
