#pragma once

// What `run` and `rerun` share.

#include <vector>

#include "cli/commands.hpp"
#include "sweep/sweep.hpp"

namespace infersweep::cli {

/// A job's processes and load, or why it cannot run.
void print_plan(const matrix::Job& job, const recipes::RecipeBook& recipes);

/// With the commit as a hash, if git knows it.
results::Run run_of(const RunLabels& labels);

/// Runs the tasks as a new run, and prints its table and closing line. Returns its samples. Throws
/// Interrupted, once that is printed.
std::vector<results::Sample> run_and_report(std::vector<sweep::Task> tasks,
                                            const SweepFlags& flags);

}  // namespace infersweep::cli
