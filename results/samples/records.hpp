#pragma once

// What a run holds beside its samples.

#include <cstdint>
#include <optional>
#include <string>

#include "samples/point.hpp"

namespace infersweep::results {

struct Run {
  std::string name;
  std::string branch;  ///< It is empty if it is not known, and so is the commit.
  std::string commit;
  std::string state = "running";  ///< It may also be "finished", "interrupted" or "ingested".
  std::string started_at;         ///< It is ISO 8601, in UTC. A new run without one starts at once.
  std::string ended_at;
  std::int64_t id = 0;
  /// The store fills this in. It is true if any of the run's commands may be somebody else's.
  bool is_imported = false;
};

/// A point that a run set out to measure. One that cannot be run has the reason as a trait of its
/// workload, so that it stays missing wherever the run is copied to.
struct PlannedPoint {
  Point point;
  std::string config_key;
};

/// One task's score. Names are in their canonical spelling.
struct Eval {
  std::string model;
  std::string hardware;
  std::string framework;
  std::string precision;
  std::string spec_decoding;
  std::optional<int> concurrency;
  std::string task;
  std::optional<double> score;  ///< It is the strict match, or else the accuracy, from 0 to 1.
  std::optional<double> score_error;
  std::optional<double> flexible_score;
  std::optional<int> problems;
  std::string status;  ///< It is "passed", "failed", or empty if the threshold is not known.
  std::string row;     ///< It is the JSON object that it was read from.

  std::int64_t sample_id = 0;  ///< It is that of the job that ran it, or 0 for an imported eval.
};

struct SuccessCount {
  std::string hardware;
  std::int64_t succeeded = 0;
  std::int64_t total = 0;
};

struct ChangelogEntry {
  std::string base_ref;
  std::string head_ref;
  std::vector<std::string> config_keys;
  std::vector<std::string> description;
  std::vector<std::string> pr_links;
  std::string json;  ///< It is the whole entry of perf-changelog.yaml, with its keys sorted.
};

}  // namespace infersweep::results
