#pragma once

#include "matrix/expand.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

/// Returns the rows' jobs. Those of a row that names an srt-slurm recipe have that recipe's labels,
/// and those of its concurrencies that pass `filters`.
matrix::Matrix jobs_of_rows(const std::vector<matrix::Row>& rows,
                            const recipes::RecipeBook& recipes, const runners::Site& site,
                            const matrix::Filters& filters = {});

}  // namespace infersweep::sweep
