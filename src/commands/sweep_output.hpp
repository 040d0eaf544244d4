#pragma once

// What `run` and `rerun` share.

#include <vector>

#include "commands/commands.hpp"
#include "controller/sweep.hpp"

namespace infersweep::cli {

/// Gives the run its commit as a hash, if git knows it.
results::Run run_of(const RunLabels& labels);

sweep::Sweep sweep_of(const SweepFlags& flags);

struct FinishedRun {
  std::string name;
  int exit_code = 0;
};

/// Runs the tasks, and prints the run's table and closing line. Throws Interrupted, once that is
/// printed. A job that the sweep skips counts as a failure.
FinishedRun run_and_report(sweep::Sweep sweep, const std::vector<sweep::Task>& tasks,
                           const SweepFlags& flags, const runners::Site& site);

}  // namespace infersweep::cli
