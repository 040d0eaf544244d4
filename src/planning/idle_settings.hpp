#pragma once

#include <vector>

#include "matrix/inputs.hpp"
#include "planning/job_plan.hpp"

namespace infersweep::sweep {

/// Throws, with the file and line, if the entry of one of these jobs has a setting that does
/// nothing to any of that entry's jobs. Jobs that the filters left out count too, and so do other
/// entries that share the setting through `defaults` or an anchor.
void refuse_idle_settings(const std::vector<Job>& jobs, const matrix::Inputs& inputs,
                          const recipes::RecipeBook& recipes, const runners::Site& site);

}  // namespace infersweep::sweep
