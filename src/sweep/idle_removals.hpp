#pragma once

#include <vector>

#include "matrix/inputs.hpp"
#include "sweep/job_plan.hpp"

namespace infersweep::sweep {

/// Throws, with the file and line, if the entry of one of these jobs removes a flag or a YAML key
/// that none of that entry's jobs has. Jobs that the filters left out count too, and so do other
/// entries that share the override through `defaults` or an anchor.
void refuse_idle_removals(const std::vector<matrix::Job>& jobs, const matrix::Inputs& inputs,
                          const recipes::RecipeBook& recipes, const runners::Site& site);

}  // namespace infersweep::sweep
