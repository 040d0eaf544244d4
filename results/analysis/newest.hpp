#pragma once

#include <span>
#include <vector>

#include "store/store.hpp"

namespace infersweep::analysis {

/// For each point and config, its samples from the first of `runs` in which it is valid, or else
/// from the first that has it.
std::vector<results::Sample> newest_samples(const results::Store& store,
                                            std::span<const results::Run> runs);

/// The same, except that a failure at the first run's commit is never hidden, and one at an earlier
/// commit is left out.
std::vector<results::Sample> newest_samples_of_head(const results::Store& store,
                                                    std::span<const results::Run> runs);

}  // namespace infersweep::analysis
