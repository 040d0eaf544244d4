#pragma once

#include <map>
#include <string>
#include <vector>

#include "metrics/metrics.hpp"
#include "platform/machine.hpp"

namespace infersweep::runners {

/// Says where a launch's engine is, if it does not descend from the launch's own processes.
struct EngineHint {
  bool is_hidden = false;  ///< It is in a container whose processes cannot be told from others.
  int port = 0;            ///< It was running already, and listens on this port of this machine.
};

/// What happened on a job's cores during some time. All times are in seconds, summed over cores.
struct CoreUse {
  double seconds = 0;  ///< This is the time that passed.
  double cores = 1;
  double own = 0;
  double others = 0;
  double waited = 0;  ///< The job's threads were ready to run, and had no core.
  double stolen = 0;
  double throttled = 0;
};

Contention contention_of(const CoreUse& use);

/// Watches the cores to which this process is pinned, from its construction on.
class CoreWatch {
 public:
  CoreWatch(std::string launch, EngineHint hint);

  [[nodiscard]] CoreUse finish() const;

 private:
  /// The counters start at arbitrary values.
  struct Reading {
    double time = 0;
    double busy = 0;
    double own = 0;
    double stolen = 0;
    double throttled = 0;
    std::map<int, double> waits;  ///< The keys are the job's threads.
    bool sees_engine = false;
  };

  [[nodiscard]] Reading read() const;

  std::string launch_;
  EngineHint hint_;
  std::vector<int> cores_ = allowed_cpus();
  Reading start_;
};

}  // namespace infersweep::runners
