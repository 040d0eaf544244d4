#pragma once

#include <optional>
#include <string>

#include "metrics/contention.hpp"

namespace infersweep::results {

/// The score of the eval that a job ran after its load.
struct Accuracy {
  std::string status;  ///< It is "passed", "failed" or "skipped".
  std::string reason;  ///< This says why it was skipped, in which case nothing below is set.
  std::string task;
  double strict = 0;
  std::optional<double> flexible;
  int problems = 0;
  double threshold = 0;
};

/// How a sample was measured, beside what its point says. Text that does not apply is empty.
struct Conditions {
  std::string image;
  std::string model;  ///< This stays as it was measured, if the point is renamed for a comparison.
  std::string recipe_fingerprint;
  std::string router;  ///< It is a JSON object, with a name and a version if it is one of ours.
  std::string kv_transfer;
  std::string rehearsal;  ///< It is a JSON object that says what ran in place of the point.
  bool untuned = false;
  /// A server that was running already had been sent the prompts before, and reported no cache.
  bool may_be_cached = false;
  std::string quantised_from;  ///< This is the checkpoint's format, if the engine rounded it.
  std::optional<Contention> contention;
  std::string failure_class;
  std::string slo;  ///< A search measured the sample against these limits.
  bool meets_slo = false;

  // These are only written. A sample that was read has them in its source row.
  std::string power_source;
  std::string reported_weights;  ///< A launcher has said that its weights were not real.
  std::optional<Accuracy> accuracy;
};

/// Returns "other processes took 45% of its cores, which can have cost up to 70% of its speed", or
/// "" if the loss is too small to be worth telling.
std::string describe(const Contention& contention);

}  // namespace infersweep::results
