#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "matrix/job.hpp"
#include "recipes/recipe_book.hpp"
#include "results/store.hpp"
#include "sweep/settings.hpp"

namespace infersweep::sweep {

struct Sweep {
  std::string name;  ///< Of a run that has begun in the store.
  std::filesystem::path folder;
  std::span<const matrix::Job> jobs;
  Settings settings;
};

/// Runs the jobs in order, each with a server of its own, and commits each as it ends. Repeats are
/// whole passes over the jobs. A failed job is stored and the sweep goes on. Returns false if it
/// was interrupted.
bool run_sweep(const Sweep& sweep, const recipes::RecipeBook& recipes, const results::Store& store);

}  // namespace infersweep::sweep
