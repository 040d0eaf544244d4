#include "sweep/sweep.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/strings.hpp"
#include "sweep/job_run.hpp"

namespace infersweep::sweep {
namespace {

std::vector<double> costs_of(const Sweep& sweep) {
  std::vector<double> costs;
  for (int repetition = 1; repetition <= sweep.settings.repeats; ++repetition) {
    for (const matrix::Job& job : sweep.jobs) {
      costs.push_back(relative_cost(job));
    }
  }
  return costs;
}

void run_jobs(const Sweep& sweep, const recipes::RecipeBook& recipes, const results::Store& store) {
  ModelCatalogue models;
  Progress progress(costs_of(sweep));
  load::PromptLedger prompts;
  const JobContext context{recipes, sweep.settings, models, prompts, progress};
  int number = 0;
  for (int repetition = 1; repetition <= sweep.settings.repeats; ++repetition) {
    for (const matrix::Job& job : sweep.jobs) {
      throw_if_interrupted();
      progress.begin_job(job.title() + (job.setup.synthetic ? " (synthetic)" : ""));
      const std::string folder = fmt::format("{:03}_{}", ++number, safe_file_name(job.title()));
      const Outcome outcome = run_job(job, repetition, sweep.folder / folder, context);

      results::Sample sample = sample_of(job, outcome);
      sample.run = sweep.name;
      sample.repetition = repetition;
      // The files come first, so that they hold the result even if the database cannot take it.
      try {
        write_result_files(job, outcome, sample);
      } catch (const Error& error) {
        progress.print(fmt::format("warning: {}", error.what()));
      }
      store.add_sample(sample, request_rows(outcome));
      progress.end_job(summarise(sample), sample.status != results::Status::failed);
    }
  }
}

}  // namespace

bool run_sweep(const Sweep& sweep, const recipes::RecipeBook& recipes,
               const results::Store& store) {
  try {
    run_jobs(sweep, recipes, store);
  } catch (const Interrupted&) {
    store.end_run(sweep.name, "interrupted");
    return false;
  }
  store.end_run(sweep.name, "finished");
  return true;
}

}  // namespace infersweep::sweep
