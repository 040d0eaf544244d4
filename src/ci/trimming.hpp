#pragma once

#include <map>
#include <string>
#include <vector>

#include "ci/plan.hpp"

namespace infersweep::ci {

/// Keeps, of each curve, the lowest and the highest concurrency that both sides have, since a
/// change may cost latency alone, or throughput only under load. The head's highest stays too if it
/// replaces a higher one of the base's. A curve that the base lacks keeps its lowest. `points` are
/// the head's, by id.
void trim_curves(std::vector<Job>& jobs, const std::map<std::string, PointPair>& points);

}  // namespace infersweep::ci
