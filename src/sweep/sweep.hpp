#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "eval/gsm8k.hpp"
#include "matrix/job.hpp"
#include "recipes/recipe_book.hpp"
#include "results/store.hpp"

namespace infersweep::sweep {

/// One launch of a job.
struct Task {
  const matrix::Job* job = nullptr;
  int repetition = 1;
  const recipes::RecipeBook* recipes = nullptr;
  const eval::Gsm8kOptions* eval = nullptr;
};

struct Sweep {
  results::Run run;              ///< An empty name means a timestamp.
  std::filesystem::path folder;  ///< Empty means sweeps/NAME.
  std::vector<Task> tasks;
  double start_up_seconds = 0;
};

/// Whole passes over the tasks, so that a drift of the machine meets every job alike.
std::vector<Task> repeated(const std::vector<Task>& tasks, int repeats);

/// Stores the run with its plan, and settles its name and folder. Throws if the name is taken.
void begin_sweep(Sweep& sweep, const results::Store& store);

/// Runs the tasks in order, each with a server of its own, and commits each as it ends. A failed
/// job is stored and the sweep goes on. Returns false if it was interrupted.
bool run_sweep(const Sweep& sweep, const results::Store& store);

}  // namespace infersweep::sweep
