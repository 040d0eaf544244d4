#pragma once

#include "channel/messages.hpp"
#include "controller/fleet.hpp"
#include "controller/resume.hpp"
#include "samples/slo.hpp"

namespace infersweep::sweep {

/// Adds to a sweep the jobs that its searches turn out to need. It has no lock.
class Search {
 public:
  /// The arguments must outlive it.
  Search(const results::Slo& slo, Fleet& fleet, StoredRun& stored);

  /// Notes in the sample whether it meets the SLO. Returns the first limit that it breaks.
  std::string label(results::Sample& sample) const;

  /// Returns the next job that has to be run, or null if that search is over.
  WorkItem* after(const WorkItem& item, bool meets);

  /// Returns whether a failure says that the concurrency is too high, as opposed to nothing at all.
  static bool is_overload(const runners::Failure& failure);

 private:
  const results::Slo& slo_;
  Fleet& fleet_;
  StoredRun& stored_;
};

}  // namespace infersweep::sweep
