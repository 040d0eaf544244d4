#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ci/plan.hpp"

namespace infersweep::ci {

struct Launch {
  JobKey job_key;
  std::string hash;  ///< It covers all that decides how the job is launched and loaded.
  std::string load;  ///< This hash covers the load alone.
};

/// Which of the base's jobs each of the head's has come from.
struct Pairing {
  std::map<std::string, PointPair> points;           ///< The keys are the head's ids.
  std::map<std::string, std::string> base_launches;  ///< The keys are the base's ids.
  std::set<std::string> changed_configs;             ///< Each has a launch that the base lacked.
  /// These are the ids of the head's points whose partner has another load in the base's configs.
  std::set<std::string> changed_loads;
  std::vector<JobKey> dropped;  ///< No point of the head has these of the base's as they are.
};

/// Jobs that are the same pair first. The rest pair, in order, where only their settings, their
/// config's key, their variant's name or their model's names have changed. A point that has taken
/// the place of one with another workload is paired with that one's launch, under its own workload.
/// Last come the points that take the place of another launch, as replacements.hpp says.
Pairing pair_launches(const std::vector<Launch>& head, const std::vector<Launch>& base);

}  // namespace infersweep::ci
