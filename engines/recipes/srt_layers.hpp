#pragma once

#include <string>
#include <vector>

#include "recipes/layer.hpp"
#include "srt/recipe.hpp"

namespace infersweep::recipes {

/// Returns the name that our recipes have for the role: "prefill", "decode" or "server".
std::string our_name_of(const srt::Role& role);

/// Returns layers with an srt-slurm recipe's free-form options and variables, in which nothing is
/// an expression. It adds a note for each flag that it adds, and each value that it replaces.
std::vector<Layer> layers_of(const srt::Recipe& source, const Job& job, const std::string& revision,
                             std::vector<std::string>& notes);

}  // namespace infersweep::recipes
