#pragma once

namespace infersweep {

/// What competed with a job for its cores while it was measured. Each member is a share from 0
/// to 1.
struct Contention {
  double other_processes = 0;  ///< Other processes ran for this share of the cores' time.
  double stolen_time = 0;      ///< A hypervisor took this share of the cores' time.
  double throttling = 0;       ///< A cgroup's quota denied the job this share of the cores' time.
  double loss = 0;             ///< The three can have cost the job up to this share of its speed.
};

}  // namespace infersweep
