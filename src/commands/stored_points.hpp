#pragma once

#include <string>
#include <vector>

#include "commands/commands.hpp"
#include "store/store.hpp"

namespace infersweep::cli {

/// Returns the runs of these runs, branches and commits, oldest first. No name means all runs.
std::vector<results::Run> named_runs(const results::Store& store,
                                     const std::vector<std::string>& names);

/// Returns the samples of the chosen run, branch or commit that pass the filters, at least one.
std::vector<results::Sample> chosen_samples(const results::Store& store, const PointFlags& flags);

}  // namespace infersweep::cli
