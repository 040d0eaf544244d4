#pragma once

#include <filesystem>
#include <vector>

#include "controller/scheduler.hpp"
#include "store/store.hpp"

namespace infersweep::sweep {

struct Sweep {
  results::Run run;              ///< An empty name means a timestamp, or the run to resume.
  std::filesystem::path folder;  ///< Empty means the run's own folder under sweeps/.
  Policy policy;
  std::vector<results::PlannedPoint> skipped;  ///< These were selected, and cannot be run.
  /// With this, a resumed run also measures again those changed jobs that are not selected.
  JobsOfConfig jobs_of;
};

/// Begins or resumes the run, which settles its name and folder, and runs the fleet's items. A
/// failed job is stored and the sweep goes on. Throws if the name is taken, or the run is in use.
SweepResult run_sweep(Sweep& sweep, Fleet& fleet, const results::Store& store);

}  // namespace infersweep::sweep
