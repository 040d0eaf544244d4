#pragma once

// An srt-slurm recipe decides what runs, so its job's labels must follow it and not the row.

#include "job/job.hpp"
#include "matrix/rows.hpp"
#include "srt/recipe.hpp"

namespace infersweep::sweep {

/// Gives the job the workers, GPUs, lengths and acceptance that the recipe launches, and notes each
/// disagreement in its `corrections`. Doing so again changes nothing.
void take_labels_from(const srt::Recipe& recipe, Job& job);

/// Returns the jobs of one row and variant at the recipe's concurrencies, in place of their own.
/// If the filters leave none of the recipe's, the jobs keep theirs.
std::vector<Job> at_concurrencies_of(const srt::Recipe& recipe, std::vector<Job> jobs,
                                     const matrix::Filters& filters);

}  // namespace infersweep::sweep
