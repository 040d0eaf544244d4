#pragma once

#include <optional>
#include <span>
#include <vector>

#include "results/store.hpp"
#include "sweep/model_catalogue.hpp"
#include "sweep/task.hpp"

namespace infersweep::sweep {

/// The newest run that we measured and that planned one of these points.
std::optional<results::Run> newest_run_with(const results::Store& store,
                                            std::span<const results::PlannedPoint> plan);

/// What is left for a sweep to do.
struct Remainder {
  std::vector<Item*> to_run;
  std::size_t kept = 0;  ///< Stored as ok, and unchanged.
  std::size_t changed = 0;

  /// Unchanged ones that ran out of memory, which they would again, and their curves' higher
  /// points.
  std::vector<const Item*> out_of_memory;
};

/// Makes each item that the run has met a further attempt at the same job, and pins the models'
/// commits. Throws for a run whose samples have no ids.
Remainder match_with_run(std::vector<Item>& items, const results::Store& store,
                         const results::Run& run, ModelCatalogue& models);

}  // namespace infersweep::sweep
