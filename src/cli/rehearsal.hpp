#pragma once

#include <string>
#include <vector>

#include "matrix/job.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::cli {

/// Gives each job a miniature of its model, without the network. Takes out the jobs that can have
/// none, and throws if that is all of them. Tells of both on standard error.
void turn_into_rehearsals(std::vector<matrix::Job>& jobs, const recipes::RecipeBook& recipes,
                          const runners::Site& site);

/// What a rehearsal of these jobs says nothing about, as lines for the user.
std::string describe_untried(const std::vector<matrix::Job>& jobs, bool has_slo);

}  // namespace infersweep::cli
