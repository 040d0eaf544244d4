#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ci/plan.hpp"

namespace infersweep::ci {

struct Launch {
  Spot spot;
  std::string hash;  ///< Of all that decides how the job is launched and loaded.
};

/// Which of the base's jobs each of the head's has come from.
struct Pairing {
  std::map<std::string, Point> points;               ///< By the head's id.
  std::map<std::string, std::string> base_launches;  ///< By the base's id.
  std::set<std::string> changed_configs;             ///< With a launch that the base did not have.
};

/// Jobs that are the same pair first. The rest pair, in order, where only their settings, their
/// config's key or their variant's name has changed.
Pairing pair_launches(const std::vector<Launch>& head, const std::vector<Launch>& base);

}  // namespace infersweep::ci
