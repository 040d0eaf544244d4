#pragma once

#include <optional>

#include "load/closed_loop.hpp"
#include "load/workload.hpp"
#include "matrix/job.hpp"

namespace infersweep::sweep {

/// How each job of a sweep is measured.
struct Settings {
  std::optional<int> prompts;   ///< By default ten times the concurrency.
  std::optional<int> warm_ups;  ///< By default twice the concurrency.
  int repeats = 1;
  double start_up_seconds = 3600;  ///< The engine may have to download its model.
  load::Deadlines deadlines;
};

/// Repetitions have equal lengths. No two workloads of a curve share a prompt, so that no cache
/// can flatter one.
load::Workload measured_workload(const matrix::Job& job, const Settings& settings, int repetition);
load::Workload warm_up_workload(const matrix::Job& job, const Settings& settings, int repetition);

}  // namespace infersweep::sweep
