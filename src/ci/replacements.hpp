#pragma once

// Partners for the points that take the place of another topology, precision or framework.

#include <set>
#include <string>
#include <vector>

#include "ci/plan.hpp"

namespace infersweep::ci {

/// Gives each of the head's `points` that has no partner the launch of one of the base's `dropped`
/// points on the same hardware: one of its own config, or else, if its config is new, one of the
/// same model whose config is gone. Those that are then measured as they are leave `dropped`.
///
/// The partner gets the same concurrency for each GPU, rounded up. Copies of the base's launch
/// would serve the head's load on the head's GPUs just so, and so a loss is then no trade along the
/// frontier.
void pair_replacements(const std::vector<PointPair*>& points, std::vector<const Spot*>& dropped,
                       const std::set<std::string>& base_keys);

}  // namespace infersweep::ci
