#include "controller/resume.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/utf8.hpp"
#include "diagnosis/phase.hpp"
#include "inferencex/identity.hpp"
#include "planning/job_hashes.hpp"
#include "runners/failure.hpp"
#include "samples/point.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::sweep {
namespace {

using State = StoredRun::State;

std::uint64_t slot_of(const results::Point& point, const std::string& config_key, int repetition) {
  const std::string key = results::key_of(results::without_secrets(point));
  return stable_hash(fmt::format("{} {} {}", key, repetition, config_key));
}

/// The jobs of one config and variant have one engine.
std::string launch_group_of(const WorkItem& item) {
  return item.task.job->setup.config_key + "\n" + item.task.job->setup.variant;
}

std::string curve_of(results::Point point) {
  point.concurrency = 1;
  return results::key_of(results::without_secrets(point));
}

State state_of(const results::Sample& sample) {
  if (sample.valid()) {
    return State::ok;
  }
  if (sample.phase == name_of(Phase::skipped)) {
    return State::skipped;
  }
  const bool is_full =
      sample.conditions.failure_class == name_of(runners::Failure::Class::out_of_memory);
  return is_full ? State::out_of_memory : State::unfinished;
}

}  // namespace

std::optional<results::Run> unfinished_run_with(const results::Store& store,
                                                std::span<const results::PlannedPoint> plan) {
  const auto wanted = to_set(plan, [](const results::PlannedPoint& point) {
    return slot_of(point.point, point.config_key, 1);
  });
  const auto is_wanted = [&](const results::PlannedPoint& point) {
    return wanted.contains(slot_of(point.point, point.config_key, 1));
  };
  std::vector<results::Run> runs = store.runs();
  std::ranges::reverse(runs);
  const auto found = std::ranges::find_if(runs, [&](const results::Run& run) {
    return !run.is_imported && std::ranges::any_of(store.plan(run), is_wanted);
  });
  return found == runs.end() || found->state == "finished" ? std::nullopt : std::optional(*found);
}

results::PlannedPoint planned_point_of(const Job& job) {
  return {results::point_of(job), job.setup.config_key};
}

results::PlannedPoint skipped_point_of(const Job& job, const std::string& reason) {
  results::PlannedPoint planned = planned_point_of(job);
  planned.point.workload.mark_skipped(reason);
  return planned;
}

StoredRun::StoredRun(const results::Store& store, results::Run run, ModelCatalogue& models,
                     const std::optional<results::Slo>& slo)
    : store_(store),
      run_(std::move(run)),
      models_(models),
      last_numbers_(store.last_attempts(run_)) {
  store.for_each_sample(run_, [&](const results::Sample& sample) {
    if (sample.job_id.empty()) {
      fail("the run '{}' has samples without a job id, so it cannot be resumed", run_.name);
    }
    const results::Provenance::Summary provenance = sample.provenance.summary();
    const bool meets_slo = sample.valid() && slo && slo->breach_in(sample).empty();
    attempts_.emplace(slot_of(sample.point, sample.config_key, sample.repetition),
                      Attempt{sample.job_id,
                              provenance,
                              {state_of(sample), meets_slo},
                              sample.config_key,
                              sample.point,
                              sample.repetition});
  });
}

/// Each is taken once, since a config may list one point twice.
std::optional<StoredRun::Attempt> StoredRun::take(const WorkItem& item) {
  const Job& job = *item.task.job;
  const auto [first, last] = attempts_.equal_range(
      slot_of(results::point_of(job), job.setup.config_key, item.task.repetition));
  if (first == last) {
    return std::nullopt;
  }
  const auto same = std::find_if(first, last, [&](const auto& stored) {
    return stored.second.provenance.resume_hash == item.resume_hash;
  });
  return attempts_.extract(same == last ? first : same).mapped();
}

StoredRun::Match StoredRun::match(WorkItem& item) {
  item.kept_engine = kept_engines_[launch_group_of(item)];
  const std::optional<Attempt> stored = take(item);
  if (!stored) {
    return {};
  }
  item.job_id = stored->job_id;
  item.attempt = last_numbers_.at(stored->job_id) + 1;
  if (stored->provenance.resume_hash != item.resume_hash) {
    return {State::changed};
  }
  if (!stored->provenance.model_revision.empty()) {
    models_.pin(item.task.job->setup, stored->provenance.model_revision);
  }
  if (stored->match.state == State::ok) {
    kept_engines_[launch_group_of(item)] = stored->provenance.engine;
  }
  return stored->match;
}

Remainder StoredRun::match_all(std::vector<WorkItem>& items) {
  Remainder remainder;
  std::set<std::uint64_t> full_curves;
  std::vector<WorkItem*> skipped;
  for (WorkItem& item : items) {
    const auto [state, meets_slo] = match(item);
    remainder.changed += state == State::changed ? 1 : 0;
    if (state == State::ok) {
      ++remainder.kept;
      if (item.task.bracket.highest > 0) {
        remainder.searches.emplace_back(&item, meets_slo);
      }
    } else if (state == State::skipped) {
      skipped.push_back(&item);
    } else if (state == State::out_of_memory) {
      remainder.out_of_memory.push_back(&item);
      full_curves.insert(item.curve);
    } else {
      remainder.to_run.push_back(&item);
    }
  }
  for (WorkItem* item : skipped) {
    if (full_curves.contains(item->curve)) {
      remainder.out_of_memory.push_back(item);
    } else {
      remainder.to_run.push_back(item);
    }
  }
  std::ranges::sort(remainder.to_run, {}, &WorkItem::number);
  for (WorkItem* item : remainder.to_run) {
    item->kept_engine = kept_engines_[launch_group_of(*item)];
  }
  return remainder;
}

void StoredRun::for_each_unmatched(
    const JobsOfConfig& jobs_of,
    const std::function<void(const Attempt&, std::vector<Job>)>& visit) const {
  std::map<std::string, std::vector<const Attempt*>> by_config;
  for (const auto& [slot, attempt] : attempts_) {
    if (attempt.match.state == State::ok) {
      by_config[attempt.config_key].push_back(&attempt);
    }
  }
  for (const auto& [config_key, attempts] : by_config) {
    std::map<std::string, std::map<std::uint64_t, Job>> curves;
    for (const Job& job : jobs_of(config_key)) {
      curves[curve_of(results::point_of(job))].try_emplace(curve_key_of(job), job);
    }
    for (const Attempt* attempt : attempts) {
      std::vector<Job> jobs;
      for (const auto& [key, job] : curves[curve_of(attempt->point)]) {
        jobs.emplace_back(job).concurrency = attempt->point.concurrency;
        jobs.back().run_eval = attempt->provenance.took_eval;
      }
      visit(*attempt, std::move(jobs));
    }
  }
}

void StoredRun::refuse_to_mix(const JobsOfConfig& jobs_of) const {
  if (std::ranges::none_of(attempts_, [](const auto& stored) {
        return has_other_variables(stored.second.provenance.resume_hash);
      })) {
    return;
  }
  for_each_unmatched(jobs_of, [&](const Attempt& attempt, const std::vector<Job>& jobs) {
    if (jobs.empty() && has_other_variables(attempt.provenance.resume_hash)) {
      fail(
          "the run '{}' measured {} under other inherited variables, and these configs cannot "
          "measure it again; restore the variables, or choose another --name",
          printable(run_.name), printable(describe_point(attempt.point)));
    }
  });
}

Remainder StoredRun::changed_among_the_rest(Fleet& fleet, const Task& like,
                                            const JobsOfConfig& jobs_of) {
  Remainder remainder;
  for_each_unmatched(jobs_of, [&](const Attempt& attempt, std::vector<Job> jobs) {
    const auto is_unchanged = [&](const Job& job) {
      try {
        return resume_hash_of(plan_job(job, *like.recipes, fleet.site()), *like.eval,
                              fleet.side_by_side()) == attempt.provenance.resume_hash;
      } catch (const Error&) {
        return true;  // It cannot be planned here, so nothing shows a change.
      }
    };
    if (!jobs.empty() && std::ranges::none_of(jobs, is_unchanged)) {
      remainder.to_run.push_back(&fleet.add_job(
          {.repetition = attempt.repetition, .recipes = like.recipes, .eval = like.eval},
          std::move(jobs.front())));
    }
  });
  for (WorkItem* item : remainder.to_run) {
    match(*item);
  }
  remainder.changed = remainder.to_run.size();
  return remainder;
}

void StoredRun::plan(const WorkItem& item) const {
  store_.reopen_run(run_, std::array{planned_point_of(*item.task.job)});
}

}  // namespace infersweep::sweep
