#pragma once

// Turns the layers that apply to a process into what is started.

#include <vector>

#include "recipes/cast.hpp"
#include "recipes/scope.hpp"

namespace infersweep::recipes {

using Layers = std::vector<const Layer*>;

/// Returns whether the condition is present and true.
bool holds(const Template& condition, Scope& scope);

/// Returns the flag's name without any '=', since "--a=" and "--a" are one flag.
std::string_view bare_name(const Flag& flag);

/// Returns whether the flag would stand in the argv, if no later layer changed it.
bool may_occur(const Flag& flag, Scope& scope);

/// Returns whether the layer's condition holds. In a trial, all do.
bool applies(const Layer& layer, Scope& scope);

void add_layers_for(const ProcessRecipe& process, const Recipe& recipe,
                    const std::vector<Layer>& layers, Layers& chosen);

/// Defines the variables of the layers whose conditions hold. In a trial, all do.
void define_variables(const Layers& layers, const Job& job, Scope& scope);

Layer merge_layers(const Layers& layers, Scope& scope);

plan::PlannedProcess plan_process(const Member& member, const Layer& merged, Scope& scope);

/// Throws RecipeError unless `source` gives a whole number from 0 to `most`.
int count_from(const Template& source, Scope& scope, const char* noun, int most);

}  // namespace infersweep::recipes
