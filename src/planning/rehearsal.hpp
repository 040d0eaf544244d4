#pragma once

#include <string>
#include <vector>

#include "job/job.hpp"
#include "matrix/expand.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

/// Gives each job a miniature of its model, without the network. Jobs that can have none become
/// unsupported, and it throws if that is all of them. It tells of both on standard error.
void turn_into_rehearsals(matrix::Matrix& matrix, const recipes::RecipeBook& recipes,
                          const runners::Site& site);

/// Returns what a rehearsal of these jobs says nothing about, as lines for the user.
std::string describe_untried(const std::vector<Job>& jobs, bool has_slo);

}  // namespace infersweep::sweep
