#pragma once

#include <map>
#include <set>
#include <string>

#include "samples/point.hpp"

namespace infersweep::analysis {

/// Decides which points compete on one frontier. Agentic points with forced acceptance compete with
/// those that do not speculate, unless their model and workload also have points of another
/// acceptance, which they must never meet.
class Contests {
 public:
  void add(const results::Point& point);

  /// Returns the label of the workload under which the point competes.
  [[nodiscard]] std::string workload_of(const results::Point& point) const;

 private:
  /// The keys are a model and a workload, and the values are the acceptances of their points.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> acceptances_;
};

}  // namespace infersweep::analysis
