#include "commands/sweep_output.hpp"

#include <algorithm>
#include <map>

#include "analysis/ranking_output.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "git/git.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "tables/listing.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

/// The results are stored and a report may be due, so it is no failure if nobody reads this.
void print_summary(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

/// Returns whether any curve has a point within the SLO.
bool print_searches(const results::Store& store, const std::string& run, const results::Slo& slo) {
  const std::vector<results::Sample> samples = store.samples(run);
  const std::vector<analysis::Ranking> rankings = analysis::rank_variants(samples, slo);
  print_summary("\n" + render_text(analysis::rankings_sheet(rankings)));
  return std::ranges::any_of(rankings, [](const analysis::Ranking& ranking) {
    return !ranking.standings.front().peaks.empty();
  });
}

}  // namespace

results::Run run_of(const RunLabels& labels) {
  return {.name = labels.name,
          .branch = labels.branch,
          .commit = git::resolve_commit(".", labels.commit).value_or(labels.commit)};
}

sweep::Sweep sweep_of(const SweepFlags& flags) {
  return {run_of(flags.labels), flags.folder, flags.policy};
}

FinishedRun run_and_report(sweep::Sweep sweep, const std::vector<sweep::Task>& tasks,
                           const SweepFlags& flags, const runners::Site& site) {
  catch_interrupts();
  sweep::Fleet fleet(site, tasks, flags.policy);
  make_folder(flags.folder.empty() ? "sweeps" : flags.folder);  // Before the name is used up.
  const results::Store store = results::Store::open_or_create(flags.database);
  const double start = monotonic_seconds();
  const sweep::SweepResult tally = sweep::run_sweep(sweep, fleet, store);

  using results::Status;
  results::SampleTable table(false);
  std::map<Status, int> counts;
  store.for_each_sample(store.run(sweep.run.name), [&](const results::Sample& sample) {
    table.add(sample);
    ++counts[sample.status];
  });
  bool meets_slo = true;
  if (!counts.empty()) {
    print_summary(table.text());
    meets_slo = !flags.policy.slo || print_searches(store, sweep.run.name, *flags.policy.slo);
    std::fflush(stdout);
  }
  if (!tally.why_stopped.empty()) {
    print_diagnostic("Stopped, since {}; --resume goes on from here\n", tally.why_stopped);
  }
  print_diagnostic(
      "Run {}: {} ok, {} invalid, {} failed{}, in {}. Stored in {}; logs in {}\n", sweep.run.name,
      counts[Status::ok], counts[Status::invalid], counts[Status::failed],
      sweep.skipped.empty() ? "" : fmt::format(", {} skipped", sweep.skipped.size()),
      format_duration(monotonic_seconds() - start), flags.database.string(), sweep.folder.string());
  if (tally.was_interrupted) {
    throw Interrupted();
  }
  return {sweep.run.name, tally.all_ok && meets_slo && sweep.skipped.empty() ? 0 : exit_failure};
}

}  // namespace infersweep::cli
