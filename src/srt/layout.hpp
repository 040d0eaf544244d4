#pragma once

#include "srt/recipe.hpp"
#include "yaml/problems.hpp"

namespace infersweep::srt {

/// Gives the recipe's workers, front ends and client their nodes and GPUs, as srt-slurm does. Adds
/// a problem if they do not fit the nodes that it asks for.
void lay_out(Recipe& recipe, Problems& problems);

}  // namespace infersweep::srt
