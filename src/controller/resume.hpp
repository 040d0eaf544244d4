#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "controller/fleet.hpp"
#include "planning/model_catalogue.hpp"
#include "planning/task.hpp"
#include "samples/slo.hpp"
#include "store/store.hpp"

namespace infersweep::sweep {

/// Returns the newest run of ours that planned one of these points, unless that run is finished.
std::optional<results::Run> unfinished_run_with(const results::Store& store,
                                                std::span<const results::PlannedPoint> plan);

results::PlannedPoint planned_point_of(const Job& job);
results::PlannedPoint skipped_point_of(const Job& job, const std::string& reason);

/// Returns all of a config's jobs as the sweep would run them, unfiltered. An unknown key has none.
using JobsOfConfig = std::function<std::vector<Job>(const std::string& config_key)>;

struct Remainder {
  std::vector<WorkItem*> to_run;
  std::size_t kept = 0;  ///< This many are stored as ok, and unchanged.
  std::size_t changed = 0;

  /// These are unchanged and would run out of memory again, or are higher on such a job's curve.
  std::vector<const WorkItem*> out_of_memory;

  std::vector<std::pair<const WorkItem*, bool>>
      searches;  ///< These are the kept jobs of searches, each with whether it meets the SLO.
};

/// What a run had when the sweep began.
class StoredRun {
 public:
  enum class State { absent, changed, unfinished, ok, out_of_memory, skipped };

  struct Match {
    State state = State::absent;
    bool meets_slo = false;
  };

  /// The store and the catalogue must outlive it. Throws for a run whose samples have no ids.
  StoredRun(const results::Store& store, results::Run run, ModelCatalogue& models,
            const std::optional<results::Slo>& slo);

  /// Makes an item that the run has met a further attempt at that job, and pins its model's commit.
  Match match(WorkItem& item);

  Remainder match_all(std::vector<WorkItem>& items);

  /// Throws if the run has jobs that were measured under other inherited variables, and that the
  /// sweep's configs cannot measure again.
  void refuse_to_mix(const JobsOfConfig& jobs_of) const;

  /// Returns items for the stored jobs that no item has matched and whose settings have changed.
  /// They take the recipes and the eval of `like`.
  Remainder changed_among_the_rest(Fleet& fleet, const Task& like, const JobsOfConfig& jobs_of);

  /// Adds the item's point to those that the run sets out to measure.
  void plan(const WorkItem& item) const;

 private:
  /// The attempt that counts for a job.
  struct Attempt {
    std::string job_id;
    results::Provenance::Summary provenance;
    Match match;
    std::string config_key;
    results::Point point;
    int repetition = 1;
  };

  std::optional<Attempt> take(const WorkItem& item);

  /// Calls `visit` for each valid attempt that no item has matched, with the jobs that it could be
  /// an attempt at. Those of one curve differ only in their settings.
  void for_each_unmatched(const JobsOfConfig& jobs_of,
                          const std::function<void(const Attempt&, std::vector<Job>)>& visit) const;

  const results::Store& store_;
  results::Run run_;
  ModelCatalogue& models_;
  std::multimap<std::uint64_t, Attempt> attempts_;
  std::map<std::string, int> last_numbers_;          ///< The keys are the jobs' ids.
  std::map<std::string, std::string> kept_engines_;  ///< The keys are those of launch_group_of().
};

}  // namespace infersweep::sweep
