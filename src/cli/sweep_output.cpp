#include "cli/sweep_output.hpp"

#include <algorithm>
#include <map>

#include "analysis/git.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/interrupt.hpp"
#include "base/strings.hpp"
#include "matrix/load_block.hpp"
#include "results/listing.hpp"
#include "runners/launch/placement.hpp"
#include "sweep/job_plan.hpp"

namespace infersweep::cli {
namespace {

std::string describe_runner(const sweep::JobPlan& plan) {
  const runners::Settings& settings = plan.settings;
  if (settings.entry.empty()) {
    return fmt::format("none serves '{}' here", plan.job.setup.runner);
  }
  if (settings.slurm) {
    std::vector<std::string> words = runners::sbatch_options_for(plan.launch, settings);
    std::ranges::transform(words, words.begin(), shell_quote);
    return "sbatch " + join(words, " ");
  }
  const int gpus = runners::gpus_for(plan.launch, settings).front();
  return settings.uses_gpus() ? count_of(gpus, "GPU") + " of this machine" : "this machine";
}

}  // namespace

void print_plan(const matrix::Job& job, const recipes::RecipeBook& recipes,
                const runners::Site& site) {
  fmt::print("{}{}\n", job.title(), job.setup.synthetic ? " (synthetic)" : "");
  try {
    const matrix::LoadOptions load = matrix::load_options_of(job);
    const sweep::JobPlan plan = sweep::plan_job(job, recipes, site);
    runners::check_node_size(plan.launch, plan.settings);
    const auto home_of = [&](const std::string& image) {
      return plan.settings.describe_home_of(image);
    };
    fmt::print("{}  runner: {}\n  load: {}, then {}{}\n", plan::describe(plan.launch, home_of),
               describe_runner(plan), count_of(load.number_of(load.warm_ups), "warm-up"),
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

FinishedRun run_and_report(const std::vector<sweep::Task>& tasks, const SweepFlags& flags,
                           const runners::Site& site) {
  catch_interrupts();
  sweep::Fleet fleet(site, tasks, flags.policy);
  sweep::Sweep sweep{run_of(flags.labels), flags.folder, flags.policy};
  make_folder(flags.folder.empty() ? "sweeps" : flags.folder);  // Before the name is used up.
  const results::Store store = results::Store::open_or_create(flags.database);
  const double start = monotonic_seconds();
  const sweep::Tally tally = sweep::run_sweep(sweep, fleet, store);

  using results::Status;
  results::SampleTable table(false);
  std::map<Status, int> counts;
  store.for_each_sample(store.run(sweep.run.name), [&](const results::Sample& sample) {
    table.add(sample);
    ++counts[sample.status];
  });
  if (!counts.empty()) {
    fmt::print("{}", table.text());
    std::fflush(stdout);
  }
  if (!tally.why_stopped.empty()) {
    fmt::print(stderr, "Stopped, since {}; --resume goes on from here\n", tally.why_stopped);
  }
  fmt::print(stderr, "Run {}: {} ok, {} invalid, {} failed, in {}. Stored in {}; logs in {}\n",
             sweep.run.name, counts[Status::ok], counts[Status::invalid], counts[Status::failed],
             format_duration(monotonic_seconds() - start), flags.database.string(),
             sweep.folder.string());
  if (tally.was_interrupted) {
    throw Interrupted();
  }
  return {sweep.run.name, tally.all_ok ? 0 : exit_failure};
}

}  // namespace infersweep::cli
