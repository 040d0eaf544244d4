#include "cli/sweep_output.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/ranking_output.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/git.hpp"
#include "base/interrupt.hpp"
#include "base/secrets.hpp"
#include "base/strings.hpp"
#include "matrix/load_block.hpp"
#include "results/listing.hpp"
#include "runners/launch/placement.hpp"
#include "sweep/job_hashes.hpp"

namespace infersweep::cli {
namespace {

std::string describe_runner(const sweep::JobPlan& plan) {
  const runners::Settings& settings = plan.settings;
  if (plan.launch.is_elsewhere) {
    return "this machine, whose devices it leaves free";
  }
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

std::string describe_recipe(const sweep::JobPlan& plan) {
  const matrix::Setup& setup = plan.job.setup;
  if (setup.miniature) {
    return fmt::format("{}, in place of the job's own launch", matrix::builtin_framework);
  }
  if (!setup.url.empty()) {
    return "none; the server is at " + SecretHider().in_text(setup.url);
  }
  std::vector<std::string> parts = {setup.script.empty() ? setup.framework : sweep::script_recipe};
  parts.insert(parts.end(), plan.tunings.begin(), plan.tunings.end());
  if (!setup.overrides.empty()) {
    parts.emplace_back("the entry's overrides");
  }
  return join(parts, " + ") + (setup.untuned ? " (untuned)" : "");
}

std::string describe_load(const sweep::JobPlan& plan) {
  if (!plan.service.result_stem.empty()) {
    return "the launcher's own";
  }
  const matrix::LoadOptions load = matrix::load_options_of(plan.job);
  return fmt::format("{}, then {}{}{}", count_of(load.number_of(load.warm_ups), "warm-up"),
                     count_of(load.number_of(*load.prompts), "prompt"),
                     load.chat_template ? " in the chat template" : "",
                     plan.job.takes_eval() ? ", then GSM8K" : "");
}

/// Returns the key of its server, if it has a plan.
std::optional<std::uint64_t> print_plan(const sweep::Task& task, const runners::Site& site) {
  const matrix::Job& job = *task.job;
  fmt::print("{}\n", job.labelled_title());
  try {
    const sweep::JobPlan plan = sweep::plan_job(job, *task.recipes, site);
    runners::check_node_size(plan.launch, plan.settings);
    const auto home_of = [&](const std::string& image) {
      return plan.settings.describe_home_of(image);
    };
    fmt::print("{}  recipe: {}\n  runner: {}\n  load: {}\n", plan::describe(plan.launch, home_of),
               describe_recipe(plan), describe_runner(plan), describe_load(plan));
    if (task.bracket.highest > 0) {
      fmt::print("  search: from here up to concurrency {}\n", task.bracket.highest);
    }
    if (!plan.obstacle.empty()) {
      fmt::print("  a run would be refused: {}\n", plan.obstacle);
    }
    return sweep::server_key_of(plan);
  } catch (const Error& error) {
    fmt::print("  cannot run: {}\n", error.what());
    return std::nullopt;
  }
}

/// Returns whether any curve has a point within the SLO.
bool print_searches(const results::Store& store, const std::string& run, const results::Slo& slo) {
  const std::vector<results::Sample> samples = store.samples(run);
  const std::vector<analysis::Ranking> rankings = analysis::rank_variants(samples, slo);
  fmt::print("\n{}", render_text(analysis::rankings_sheet(rankings)));
  return std::ranges::any_of(rankings, [](const analysis::Ranking& ranking) {
    return !ranking.standings.front().peaks.empty();
  });
}

}  // namespace

void print_plans(const std::vector<sweep::Task>& tasks, const runners::Site& site) {
  std::size_t points = 0;
  std::size_t launches = 0;
  std::set<std::uint64_t> servers;
  for (const sweep::Task& task : tasks) {
    if (const auto server = task.repetition == 1 ? print_plan(task, site) : std::nullopt) {
      ++points;
      launches += *server == 0 || servers.insert(*server).second ? 1 : 0;
    }
  }
  std::fflush(stdout);
  fmt::print(stderr, "{} in {} launch{}\n", count_of(points, "point"), launches,
             launches == 1 ? "" : "es");
}

results::Run run_of(const RunLabels& labels) {
  return {.name = labels.name,
          .branch = labels.branch,
          .commit = git::resolve_commit(".", labels.commit).value_or(labels.commit)};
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
  bool meets_slo = true;
  if (!counts.empty()) {
    fmt::print("{}", table.text());
    meets_slo = !flags.policy.slo || print_searches(store, sweep.run.name, *flags.policy.slo);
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
  return {sweep.run.name, tally.all_ok && meets_slo ? 0 : exit_failure};
}

}  // namespace infersweep::cli
