#include "sweep/sweep.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"
#include "results/point.hpp"
#include "results/run_file.hpp"
#include "sweep/run_claim.hpp"

namespace infersweep::sweep {
namespace {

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

std::vector<results::PlannedPoint> plan_of(const std::vector<Item>& items) {
  std::vector<results::PlannedPoint> plan;
  for (const Item& item : items) {
    if (item.task.repetition == 1) {
      plan.push_back(planned_point_of(*item.task.job));
    }
  }
  return plan;
}

bool is_rehearsal(const std::vector<results::PlannedPoint>& plan) {
  return std::ranges::any_of(plan, [](const results::PlannedPoint& point) {
    return results::read_point(point.identity).is_rehearsal();
  });
}

/// Settles the run's name. Returns false, having stored nothing, if it is there to be resumed.
bool begin_run(Sweep& sweep, const std::vector<Item>& items, const results::Store& store) {
  const std::vector<results::PlannedPoint> plan = plan_of(items);
  results::Run& run = sweep.run;
  if (run.name.empty() && sweep.policy.resume) {
    run.name = newest_run_with(store, plan).value_or(results::Run()).name;
  }
  if (run.name.empty()) {
    // Only a timestamp gives way to a run that has it already.
    const std::string timestamp = format_utc(unix_seconds(), "%Y%m%d-%H%M%S");
    run.name = timestamp;
    for (int number = 2; !store.begin_run(run, plan); ++number) {
      run.name = fmt::format("{}-{}", timestamp, number);
    }
    return true;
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

/// Of any dead sweep in the folder, since the database may have moved meanwhile.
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

Tally run_sweep(Sweep& sweep, Fleet& fleet, const results::Store& store) {
  const bool is_new = begin_run(sweep, fleet.items(), store);
  const std::string& name = sweep.run.name;
  if (sweep.folder.empty()) {
    sweep.folder = fs::path("sweeps") / safe_file_name(name);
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
  if (fleet.uses_slurm()) {
    ledger.post_guard();
  }

  ModelCatalogue models;
  StoredRun stored(store, store.run(name), models, sweep.policy.slo);
  Remainder remainder = stored.match_all(fleet.items());
  std::optional<Search> search;
  if (sweep.policy.slo) {
    search.emplace(*sweep.policy.slo, fleet, stored);
    for (const auto& [item, meets] : remainder.searches) {
      remainder.to_run.push_back(search->after(*item, meets));
    }
    std::erase(remainder.to_run, nullptr);
  }
  if (is_new) {
    fmt::print(stderr, "Run {}: {}{}\n", name, count_of(remainder.to_run.size(), "job"),
               search ? ", and those that the search needs" : "");
  } else {
    store.reopen_run(sweep.run, plan_of(fleet.items()));
    fmt::print(stderr, "Run {}, resumed: {}\n", name, describe(remainder));
  }
  write_run_file(sweep, store);
  Tally tally =
      run_items(remainder, {name, sweep.folder, sweep.policy, fleet, store, ledger, models},
                search ? &*search : nullptr);
  const bool is_whole = !tally.was_interrupted && tally.why_stopped.empty();
  store.end_run(name, is_whole ? "finished" : "interrupted");
  write_run_file(sweep, store);
  return tally;
}

}  // namespace infersweep::sweep
