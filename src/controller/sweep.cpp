#include "controller/sweep.hpp"

#include <algorithm>

#include "controller/run_folder.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::sweep {
namespace {

std::vector<results::PlannedPoint> plan_of(const Sweep& sweep, const std::vector<WorkItem>& items) {
  std::vector<results::PlannedPoint> plan = sweep.skipped;
  const auto has_load = [](const WorkItem& item) { return !item.task.job->eval_only; };
  const bool measures_loads = std::ranges::any_of(items, has_load);
  for (const WorkItem& item : items) {
    // An eval that was parted from its load is no further point.
    if (item.task.repetition == 1 && (has_load(item) || !measures_loads)) {
      plan.push_back(planned_point_of(*item.task.job));
    }
  }
  return plan;
}

bool is_rehearsal(const std::vector<results::PlannedPoint>& plan) {
  return std::ranges::any_of(
      plan, [](const results::PlannedPoint& point) { return point.point.is_rehearsal(); });
}

/// Settles the run's name. Returns false, having stored nothing, if it is there to be resumed.
bool begin_run(Sweep& sweep, const std::vector<WorkItem>& items, const results::Store& store) {
  const std::vector<results::PlannedPoint> plan = plan_of(sweep, items);
  results::Run& run = sweep.run;
  if (run.name.empty() && sweep.policy.resume) {
    run.name = unfinished_run_with(store, plan).value_or(results::Run()).name;
  }
  const auto is_folder_taken = [&](const std::optional<results::Run>& own) {
    return !sweep.folder.empty() && has_other_run(sweep.folder, run.name, own);
  };
  if (run.name.empty()) {
    // Only a timestamp gives way to a run that has it already.
    const std::string timestamp = format_utc(unix_seconds(), "%Y%m%d-%H%M%S");
    run.name = timestamp;
    for (int number = 2; is_folder_taken(std::nullopt) || !store.begin_run(run, plan); ++number) {
      run.name = fmt::format("{}-{}", timestamp, number);
    }
    return true;
  }
  if (is_folder_taken(store.find_run(run.name))) {
    fail("{} holds the files of another run named '{}'; choose another --out or --name",
         sweep.folder.string(), run.name);
  }
  const bool is_new = store.begin_run(run, plan);
  if (!is_new && !sweep.policy.resume) {
    fail("{} already has a run named '{}'; choose another --name, or --resume it",
         store.database().name(), run.name);
  }
  if (!is_new && is_rehearsal(store.plan(store.run(run.name))) != is_rehearsal(plan)) {
    fail("rehearsals and measurements cannot share the run '{}'; choose another --name", run.name);
  }
  return is_new;
}

/// Releases what any dead sweep left in the folder, since the database may have moved meanwhile.
void release_leftovers(const fs::path& folder) {
  runners::Released released;
  for (const fs::path& ledger : runners::find_ledgers(folder, 0)) {
    try {
      runners::clean_ledger(ledger, released);
    } catch (const Error&) {
      continue;  // It cannot be locked, so its sweep may be alive.
    }
  }
  runners::tell(released);
}

/// Returns the tally of the whole sweep.
SweepResult run_the_rest(const Remainder& rest, const SweepContext& context,
                         const SweepResult& earlier) {
  if (rest.to_run.empty()) {
    return earlier;
  }
  print_diagnostic("Measuring again {} that the run has and that changed, though not selected\n",
                   count_of(rest.to_run.size(), "point"));
  SweepResult summary = run_items(rest, context, nullptr);
  summary.all_ok = summary.all_ok && earlier.all_ok;
  return summary;
}

std::string describe(const Remainder& remainder) {
  std::vector<std::string> parts = {count_of(remainder.to_run.size(), "job") + " to run"};
  if (remainder.changed > 0) {
    parts.front() += fmt::format(" ({} changed)", remainder.changed);
  }
  parts.push_back(fmt::format("{} kept", remainder.kept));
  if (!remainder.out_of_memory.empty()) {
    parts.push_back(fmt::format("{} still out of memory", remainder.out_of_memory.size()));
  }
  return join(parts, ", ");
}

}  // namespace

SweepResult run_sweep(Sweep& sweep, Fleet& fleet, const results::Store& store) {
  const bool is_new = begin_run(sweep, fleet.items(), store);
  const std::string& name = sweep.run.name;
  if (sweep.folder.empty()) {
    sweep.folder = usual_folder_of(store.run(name), is_new);
  }
  const std::string whole_name =
      fs::weakly_canonical(store.database().name()).string() + " " + name;
  const RunClaim claim(whole_name);
  runners::Ledger ledger(sweep.folder, whole_name);
  if (sweep.policy.resume) {
    release_leftovers(sweep.folder);
    release_leftovers(claim.abandoned_folder());
  }
  claim.note_folder(sweep.folder);
  const bool has_guard = fleet.has_remote_runner();
  if (has_guard) {
    ledger.post_guard();
  }

  ModelCatalogue models;
  StoredRun stored(store, store.run(name), models, sweep.policy.slo);
  Remainder remainder = stored.match_all(fleet.items());
  if (sweep.jobs_of) {
    stored.refuse_to_mix(sweep.jobs_of);
  }
  std::optional<Search> search;
  if (sweep.policy.slo) {
    search.emplace(*sweep.policy.slo, fleet, stored);
    for (const auto& [item, meets] : remainder.searches) {
      remainder.to_run.push_back(search->after(*item, meets));
    }
    std::erase(remainder.to_run, nullptr);
  }
  if (is_new) {
    print_diagnostic("Run {}: {}{}\n", name, count_of(remainder.to_run.size(), "job"),
                     search ? ", and those that the search needs" : "");
  } else {
    store.reopen_run(sweep.run, plan_of(sweep, fleet.items()));
    print_diagnostic("Run {}, resumed: {}\n", name, describe(remainder));
  }
  write_run_file(sweep.folder, store, name);
  const bool has_running_server = std::ranges::any_of(
      fleet.items(), [](const WorkItem& item) { return !item.task.job->setup.url.empty(); });
  const std::vector<results::SentFile> sent_files =
      has_running_server ? store.sent_files() : std::vector<results::SentFile>();
  const SweepContext context{name,  sweep.folder, sweep.policy, fleet,
                             store, ledger,       models,       sent_files};
  SweepResult summary = run_items(remainder, context, search ? &*search : nullptr);
  // These come last, since only now is it known which points a search has needed.
  if (sweep.jobs_of && summary.is_whole()) {
    const Remainder rest =
        stored.changed_among_the_rest(fleet, fleet.items().front().task, sweep.jobs_of);
    if (!has_guard && fleet.has_remote_runner()) {
      ledger.post_guard();
    }
    summary = run_the_rest(rest, context, summary);
  }
  store.end_run(name, summary.is_whole() ? "finished" : "interrupted");
  write_run_file(sweep.folder, store, name);
  return summary;
}

}  // namespace infersweep::sweep
