#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "results/slo.hpp"
#include "results/store.hpp"
#include "sweep/model_catalogue.hpp"
#include "sweep/task.hpp"

namespace infersweep::sweep {

/// The newest run that we measured and that planned one of these points.
std::optional<results::Run> newest_run_with(const results::Store& store,
                                            std::span<const results::PlannedPoint> plan);

results::PlannedPoint planned_point_of(const matrix::Job& job);

/// What is left for a sweep to do.
struct Remainder {
  std::vector<Item*> to_run;
  std::size_t kept = 0;  ///< Stored as ok, and unchanged.
  std::size_t changed = 0;

  /// Unchanged ones that ran out of memory, which they would again, and their curves' higher
  /// points.
  std::vector<const Item*> out_of_memory;

  std::vector<std::pair<const Item*, bool>> searches;  ///< Those kept, and if they meet the SLO.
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

  /// Makes an item that the run has met a further attempt at the same job, and pins its model's
  /// commit.
  Match match(Item& item);

  Remainder match_all(std::vector<Item>& items);

  /// Adds it to the points that the run sets out to measure.
  void plan(const Item& item) const;

 private:
  /// The attempt that counts for a job.
  struct Attempt {
    std::string job_id;
    std::string resume_hash;
    std::string model_commit;
    Match match;
  };

  std::optional<Attempt> take(const Item& item);

  const results::Store& store_;
  results::Run run_;
  ModelCatalogue& models_;
  std::multimap<std::uint64_t, Attempt> attempts_;
  std::map<std::string, int> last_numbers_;  ///< By job.
};

}  // namespace infersweep::sweep
