#include "cli/sweep_output.hpp"

#include <algorithm>

#include "analysis/git.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/strings.hpp"
#include "matrix/load_block.hpp"
#include "results/listing.hpp"
#include "sweep/job_run.hpp"

namespace infersweep::cli {

void print_plan(const matrix::Job& job, const recipes::RecipeBook& recipes) {
  fmt::print("{}{}\n", job.title(), job.setup.synthetic ? " (synthetic)" : "");
  try {
    const matrix::LoadOptions load = matrix::load_options_of(job);
    fmt::print("{}  load: {}, then {}{}\n", plan::describe(sweep::plan_job(job, recipes)),
               count_of(load.number_of(load.warm_ups), "warm-up"),
               count_of(load.number_of(*load.prompts), "prompt"),
               job.takes_eval() ? ", then GSM8K" : "");
  } catch (const Error& error) {
    fmt::print("  cannot run: {}\n", error.what());
  }
}

results::Run run_of(const RunLabels& labels) {
  return {.name = labels.name,
          .branch = labels.branch,
          .commit = analysis::resolve_commit(".", labels.commit).value_or(labels.commit)};
}

std::vector<results::Sample> run_and_report(std::vector<sweep::Task> tasks,
                                            const SweepFlags& flags) {
  sweep::Sweep sweep{run_of(flags.labels), flags.folder, std::move(tasks), flags.start_up_seconds};
  catch_interrupts();
  make_folder(flags.folder.empty() ? "sweeps" : flags.folder);  // Before the name is used up.
  const results::Store store = results::Store::open_or_create(flags.database);
  sweep::begin_sweep(sweep, store);
  fmt::print(stderr, "Run {}: {}\n", sweep.run.name, count_of(sweep.tasks.size(), "job"));

  const double start = monotonic_seconds();
  const bool finished = sweep::run_sweep(sweep, store);
  std::vector<results::Sample> samples = store.samples(sweep.run.name);
  if (!samples.empty()) {
    fmt::print("{}", results::list_as_table(samples));
    std::fflush(stdout);
  }
  const auto count = [&](results::Status status) {
    return std::ranges::count(samples, status, &results::Sample::status);
  };
  fmt::print(stderr, "Run {}: {} ok, {} invalid, {} failed, in {}. Stored in {}; logs in {}\n",
             sweep.run.name, count(results::Status::ok), count(results::Status::invalid),
             count(results::Status::failed), format_duration(monotonic_seconds() - start),
             flags.database.string(), sweep.folder.string());
  if (!finished) {
    throw Interrupted();
  }
  return samples;
}

}  // namespace infersweep::cli
