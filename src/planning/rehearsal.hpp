#pragma once

#include <string>
#include <vector>

#include "job/job.hpp"
#include "matrix/expand.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

/// Gives each job a miniature of its model, without the network. Moves the jobs that can have
/// none to the unsupported ones, and throws if that is all of them. Tells of both on standard
/// error.
void turn_into_rehearsals(matrix::Matrix& matrix, const recipes::RecipeBook& recipes,
                          const runners::Site& site);

/// What a rehearsal of these jobs says nothing about, as lines for the user.
std::string describe_untried(const std::vector<Job>& jobs, bool has_slo);

}  // namespace infersweep::sweep
