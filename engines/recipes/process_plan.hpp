#pragma once

// From the layers that apply to a process, to what is started.

#include <string>
#include <vector>

#include "recipes/cast.hpp"
#include "recipes/scope.hpp"

namespace infersweep::recipes {

using Layers = std::vector<const Layer*>;

/// Adds those of `layers` that are for the process.
void add_layers_for(const ProcessRecipe& process, const Recipe& recipe,
                    const std::vector<Layer>& layers, Layers& chosen);

/// Defines the variables of the layers whose conditions hold. In a trial, all do.
void define_variables(const Layers& layers, const matrix::Job& job, Scope& scope);

/// All that the layers say in the end, as one.
Layer merge_layers(const Layers& layers, Scope& scope);

plan::PlannedProcess plan_process(const Member& member, const Layer& merged, Scope& scope);

/// Throws RecipeError unless it is a whole number from 0 to `most`.
int count_from(const Template& source, Scope& scope, const char* noun, int most);

}  // namespace infersweep::recipes
