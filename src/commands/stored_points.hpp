#pragma once

#include <string>
#include <vector>

#include "commands/commands.hpp"
#include "store/store.hpp"

namespace infersweep::cli {

/// The runs that these runs, branches and commits stand for, oldest first. No name means all runs.
std::vector<results::Run> named_runs(const results::Store& store,
                                     const std::vector<std::string>& names);

/// The samples of the chosen run, branch or commit that pass the filters. Never empty.
std::vector<results::Sample> chosen_samples(const results::Store& store, const PointFlags& flags);

}  // namespace infersweep::cli
