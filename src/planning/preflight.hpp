#pragma once

#include <cstddef>

#include "matrix/expand.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

void print_warnings(const Problems& warnings);

/// Says on standard error which curves do not suit their GPUs.
void warn_about_fit(const std::vector<matrix::Row>& rows);

/// Gives the jobs their tunings. Says on standard error, once for each cause, which cannot run as
/// written or will run in a way that their labels do not show. Returns the number that have no
/// plan, and throws for mistakes in recipes and overrides. Without `needs_runners`, a label that
/// nothing serves is no surprise.
std::size_t prepare_jobs(matrix::Matrix& matrix, const recipes::RecipeBook& recipes,
                         const runners::Site& site, bool needs_runners = true);

}  // namespace infersweep::sweep
