#include "sweep/resume.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/numbers.hpp"
#include "base/secrets.hpp"
#include "results/aggregate.hpp"
#include "results/point.hpp"
#include "runners/failure.hpp"
#include "sweep/outcome.hpp"

namespace infersweep::sweep {
namespace {

/// The attempt that counts for a job.
struct Stored {
  std::string job_id;
  std::string resume_hash;
  std::string model_commit;
  bool is_ok = false;
  bool is_out_of_memory = false;
  bool was_skipped = false;
};

std::uint64_t slot_of(const std::string& identity, const std::string& config_key, int repetition) {
  const std::string key = results::key_of(SecretHider().in_json(identity));
  return stable_hash(fmt::format("{} {} {}", key, repetition, config_key));
}

std::multimap<std::uint64_t, Stored> stored_jobs(const results::Store& store,
                                                 const results::Run& run) {
  std::multimap<std::uint64_t, Stored> jobs;
  store.for_each_sample(run, [&](const results::Sample& sample) {
    if (sample.job_id.empty()) {
      fail("the run '{}' has samples without a job id, so it cannot be resumed", run.name);
    }
    const JsonField provenance = JsonField::parse(sample.provenance, "the stored provenance");
    const JsonField row = JsonField::parse(sample.aggregate, "the stored row");
    jobs.emplace(slot_of(sample.identity, sample.config_key, sample.repetition),
                 Stored{sample.job_id, provenance["resume_hash"].string_or("unknown"),
                        provenance["model_revision"].string_or(""), sample.valid(),
                        row["failure_class"].string_or("") ==
                            runners::name_of(runners::Failure::Class::out_of_memory),
                        sample.phase == skipped_phase});
  });
  return jobs;
}

/// Each is taken once, since a config may list one point twice.
std::optional<Stored> take_match(std::multimap<std::uint64_t, Stored>& jobs, const Item& item) {
  const matrix::Job& job = *item.task.job;
  const auto [first, last] = jobs.equal_range(
      slot_of(results::identity_of(job), job.setup.config_key, item.task.repetition));
  if (first == last) {
    return std::nullopt;
  }
  const auto same = std::find_if(first, last, [&](const auto& stored) {
    return stored.second.resume_hash == item.resume_hash;
  });
  return jobs.extract(same == last ? first : same).mapped();
}

}  // namespace

std::optional<results::Run> newest_run_with(const results::Store& store,
                                            std::span<const results::PlannedPoint> plan) {
  std::set<std::uint64_t> wanted;
  for (const results::PlannedPoint& point : plan) {
    wanted.insert(slot_of(point.identity, point.config_key, 1));
  }
  const auto is_wanted = [&](const results::PlannedPoint& point) {
    return wanted.contains(slot_of(point.identity, point.config_key, 1));
  };
  std::vector<results::Run> runs = store.runs();
  std::ranges::reverse(runs);
  const auto found = std::ranges::find_if(runs, [&](const results::Run& run) {
    return run.state != "ingested" && std::ranges::any_of(store.plan(run), is_wanted);
  });
  return found == runs.end() ? std::nullopt : std::optional(*found);
}

Remainder match_with_run(std::vector<Item>& items, const results::Store& store,
                         const results::Run& run, ModelCatalogue& models) {
  std::multimap<std::uint64_t, Stored> jobs = stored_jobs(store, run);
  const std::map<std::string, int> last_attempts = store.last_attempts(run);
  Remainder remainder;
  std::set<std::uint64_t> full_curves;
  std::vector<Item*> skipped;
  for (Item& item : items) {
    const std::optional<Stored> stored = take_match(jobs, item);
    const bool is_unchanged = stored && stored->resume_hash == item.resume_hash;
    if (stored) {
      item.job_id = stored->job_id;
      item.attempt = last_attempts.at(stored->job_id) + 1;
      remainder.changed += is_unchanged ? 0 : 1;
    }
    if (is_unchanged && !stored->model_commit.empty()) {
      models.pin(item.task.job->setup, stored->model_commit);
    }
    if (is_unchanged && stored->is_ok) {
      ++remainder.kept;
    } else if (is_unchanged && stored->was_skipped) {
      skipped.push_back(&item);
    } else if (is_unchanged && stored->is_out_of_memory) {
      remainder.out_of_memory.push_back(&item);
      full_curves.insert(item.curve);
    } else {
      remainder.to_run.push_back(&item);
    }
  }
  for (Item* item : skipped) {
    if (full_curves.contains(item->curve)) {
      remainder.out_of_memory.push_back(item);
    } else {
      remainder.to_run.push_back(item);
    }
  }
  std::ranges::sort(remainder.to_run, {}, &Item::number);
  return remainder;
}

}  // namespace infersweep::sweep
