#include "sweep/sweep.hpp"

#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/strings.hpp"
#include "results/aggregate.hpp"
#include "results/run_file.hpp"
#include "sweep/job_run.hpp"

namespace infersweep::sweep {
namespace {

std::vector<double> costs_of(const Sweep& sweep) {
  std::vector<double> costs;
  costs.reserve(sweep.tasks.size());
  for (const Task& task : sweep.tasks) {
    costs.push_back(relative_cost(*task.job));
  }
  return costs;
}

/// Its name has the run's, since several runs may share a folder.
void write_run_file(const Sweep& sweep, const results::Store& store) {
  const results::Run run = store.run(sweep.run.name);
  try {
    make_folder(sweep.folder);
    write_file(sweep.folder / fmt::format("run_{}.json", safe_file_name(run.name)),
               results::write_run_file({run, store.plan(run)}));
  } catch (const Error& error) {
    fmt::print(stderr, "warning: {}\n", error.what());
  }
}

void run_tasks(const Sweep& sweep, const results::Store& store) {
  ModelCatalogue models;
  Progress progress(costs_of(sweep));
  load::PromptLedger prompts;
  // Sweeps that are later imported under one name must not seem to retry each other's jobs.
  const unsigned sweep_id = std::random_device()();
  int number = 0;
  for (const Task& task : sweep.tasks) {
    const matrix::Job& job = *task.job;
    throw_if_interrupted();
    progress.begin_job(job.title() + (job.setup.synthetic ? " (synthetic)" : ""));
    const std::string folder = fmt::format("{:03}_{}", ++number, safe_file_name(job.title()));
    const JobContext context{*task.recipes, *task.eval, sweep.start_up_seconds,
                             models,        prompts,    progress};
    const Outcome outcome = run_job(job, task.repetition, sweep.folder / folder, context);

    results::Sample sample = sample_of(job, outcome);
    sample.run = sweep.run.name;
    sample.repetition = task.repetition;
    sample.job_id = fmt::format("{:08x}-{}", sweep_id, number);
    // The files come first, so that they hold the result even if the database cannot take it.
    try {
      write_result_files(job, outcome, sample, sweep.folder / folder);
    } catch (const Error& error) {
      progress.print(fmt::format("warning: {}", error.what()));
    }
    store.add_sample(sample, request_rows(outcome));
    progress.end_job(summarise(sample), sample.status != results::Status::failed);
  }
}

}  // namespace

std::vector<Task> repeated(const std::vector<Task>& tasks, int repeats) {
  std::vector<Task> passes;
  for (int repetition = 1; repetition <= repeats; ++repetition) {
    for (Task task : tasks) {
      task.repetition = repetition;
      passes.push_back(task);
    }
  }
  return passes;
}

void begin_sweep(Sweep& sweep, const results::Store& store) {
  std::vector<results::PlannedPoint> plan;
  for (const Task& task : sweep.tasks) {
    if (task.repetition == 1) {
      plan.push_back({results::identity_of(*task.job), task.job->setup.config_key});
    }
  }
  results::Run& run = sweep.run;
  if (run.name.empty()) {
    // Only a timestamp gives way to a run that has it already.
    const std::string timestamp = format_utc(unix_seconds(), "%Y%m%d-%H%M%S");
    run.name = timestamp;
    for (int number = 2; !store.begin_run(run, plan); ++number) {
      run.name = fmt::format("{}-{}", timestamp, number);
    }
  } else if (!store.begin_run(run, plan)) {
    fail("{} already has a run named '{}'; choose another --name", store.database().name(),
         run.name);
  }
  if (sweep.folder.empty()) {
    sweep.folder = fs::path("sweeps") / safe_file_name(run.name);
  }
}

bool run_sweep(const Sweep& sweep, const results::Store& store) {
  write_run_file(sweep, store);
  bool finished = true;
  try {
    run_tasks(sweep, store);
  } catch (const Interrupted&) {
    finished = false;
  }
  store.end_run(sweep.run.name, finished ? "finished" : "interrupted");
  write_run_file(sweep, store);
  return finished;
}

}  // namespace infersweep::sweep
