#pragma once

#include <cstddef>
#include <span>

#include "matrix/expand.hpp"
#include "matrix/inputs.hpp"
#include "planning/task.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

/// Jobs that share their recipes and their eval's options.
struct JobGroup {
  matrix::Matrix matrix;
  const recipes::RecipeBook* recipes = nullptr;
  const eval::Gsm8kOptions* eval = nullptr;
  int repeats = 1;
  std::string kernel_choices;  ///< This JSON pins the built-in engine's GPU kernels, if it is set.
};

struct Preparation {
  /// The jobs come straight from these configs. They are given their tunings, and a setting that
  /// does nothing is refused. It is null for jobs that have their tunings already.
  const matrix::Inputs* inputs = nullptr;
  bool warns = true;
  bool needs_runners = true;  ///< Otherwise a label that nothing serves is no surprise.
  bool rehearses = false;
  bool has_slo = false;  ///< Each curve becomes a search, unless it is rehearsed.
  bool is_dry_run = false;

  /// A wrong srt-slurm recipe refuses only its own jobs. Otherwise it is a mistake like any other.
  bool lists_refusals = false;
};

struct PreparedSweep {
  /// They come in whole passes, so that a drift of the machine meets every job alike.
  std::vector<Task> tasks;
  std::size_t unplanned = 0;  ///< This many jobs have no launch plan.
  std::string untried;        ///< These lines say what a rehearsal leaves out.
};

/// Checks the jobs of `run`, `rerun`, `ci` or `validate`, and turns them into tasks, which point
/// into the groups. It allocates nothing. It throws for a mistake, and warns on standard error.
PreparedSweep prepare_sweep(std::span<JobGroup> groups, const runners::Site& site,
                            const Preparation& preparation);

void print_warnings(const Problems& warnings);

void warn_about_fit(const std::vector<matrix::Row>& rows);

/// Plans every job, and returns how many have no plan. Throws for mistakes in recipes or overrides.
/// Warns, once for each cause, of those that cannot run as written or will run unlike their labels.
std::size_t check_plans(std::span<JobGroup> groups, const runners::Site& site,
                        const Preparation& preparation);

}  // namespace infersweep::sweep
