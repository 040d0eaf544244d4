#pragma once

// Gathers what the shards have left into the folder "results".

#include <filesystem>
#include <string>
#include <vector>

#include "ci/plan.hpp"
#include "samples/records.hpp"

namespace infersweep::ci {

/// What is known of the throughput shards, or of the evals', once they are collected.
struct Collected {
  std::vector<std::string> missing_shards;  ///< Each has its title.
  std::vector<std::string> failed_evals;    ///< Each has its reason.
  std::vector<results::SuccessCount> attempts;

  /// Throws if the step has not run.
  static Collected read(const WorkFolder& folder, bool evals);
};

std::filesystem::path collected_database(const WorkFolder& folder);

/// Writes agg_bmk.json, run.json and the database, or else agg_eval_all.json.
Collected collect(const Plan& plan, const WorkFolder& folder, bool evals);

/// Writes run_stats.json, and returns its counts. A point that was never tried counts as a failure.
std::vector<results::SuccessCount> count_successes(const WorkFolder& folder);

}  // namespace infersweep::ci
