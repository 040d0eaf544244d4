#pragma once

#include <span>
#include <vector>

#include "store/store.hpp"

namespace infersweep::analysis {

/// Returns the samples of each point and config from the first of `runs` in which it is valid, or
/// else from the first that has it.
std::vector<results::Sample> newest_samples(const results::Store& store,
                                            std::span<const results::Run> runs);

/// Does the same, but never hides a failure at the first run's commit, and drops one at an earlier.
std::vector<results::Sample> newest_samples_of_head(const results::Store& store,
                                                    std::span<const results::Run> runs);

}  // namespace infersweep::analysis
