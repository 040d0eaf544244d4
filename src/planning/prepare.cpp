#include "planning/prepare.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "planning/idle_settings.hpp"
#include "planning/job_hashes.hpp"
#include "planning/preflight.hpp"
#include "planning/rehearsal.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {
namespace {

/// So that a mistake in them shows now, and not after hours of load.
void check_eval_files(const eval::Gsm8kOptions& options, const matrix::Matrix& matrix) {
  if (!options.data.empty()) {
    eval::load_gsm8k(options.data, options.examples);
  } else if (std::ranges::any_of(matrix.jobs, &Job::takes_eval)) {
    try {
      eval::load_gsm8k(options.data, options.examples);
    } catch (const Error& error) {
      print_diagnostic("warning: evals will fail, unless --no-evals leaves them out: {}\n",
                       error.what());
    }
  }
  if (!options.thresholds.empty()) {
    std::set<std::string> models = {""};
    for (const Job& job : matrix.jobs) {
      models.insert(job.takes_eval() ? job.setup.model_prefix : "");
    }
    for (const std::string& model : models) {
      static_cast<void>(options.threshold_for(model));
    }
  }
}

/// Returns one task for each curve: its lowest point, as the start of a search up to its highest.
std::vector<Task> as_searches(const std::vector<Task>& tasks) {
  std::vector<Task> searches;
  std::map<std::uint64_t, std::size_t> places;
  for (const Task& task : tasks) {
    const auto [place, is_new] = places.try_emplace(curve_key_of(*task.job), searches.size());
    Task& search = is_new ? searches.emplace_back(task) : searches[place->second];
    search.bracket.highest = std::max(search.bracket.highest, task.job->concurrency);
    search.job = task.job->concurrency < search.job->concurrency ? task.job : search.job;
  }
  return searches;
}

}  // namespace

PreparedSweep prepare_sweep(std::span<JobGroup> groups, const runners::Site& site,
                            const Preparation& preparation) {
  PreparedSweep prepared{.unplanned = check_plans(groups, site, preparation)};
  for (JobGroup& group : groups) {
    if (preparation.inputs != nullptr) {
      refuse_idle_settings(group.matrix.jobs, *preparation.inputs, *group.recipes, site);
    }
    if (preparation.rehearses) {
      turn_into_rehearsals(group.matrix, *group.recipes, site);
      prepared.untried += describe_untried(group.matrix.jobs, preparation.has_slo);
    }
    if (!preparation.is_dry_run) {
      check_eval_files(*group.eval, group.matrix);
    }
    std::vector<Task> pass;
    pass.reserve(group.matrix.jobs.size());
    for (const Job& job : group.matrix.jobs) {
      pass.push_back({.job = &job, .recipes = group.recipes, .eval = group.eval});
    }
    // A miniature's latencies cannot steer a search.
    for (Task task : preparation.has_slo && !preparation.rehearses ? as_searches(pass) : pass) {
      for (; task.repetition <= group.repeats; ++task.repetition) {
        prepared.tasks.push_back(task);
      }
    }
  }
  std::ranges::stable_sort(prepared.tasks, {}, &Task::repetition);
  return prepared;
}

}  // namespace infersweep::sweep
