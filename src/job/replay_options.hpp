#pragma once

// The part of the table of load options that concerns recorded traffic.

#include <vector>

#include "job/load_options.hpp"

namespace infersweep {

std::vector<LoadOption> replay_options();

/// Sets the defaults that a dataset of this name has of its own, if it is a format of traces.
void adopt_trace_defaults(const std::string& dataset, LoadOptions& options);

/// Returns the id of the traces that an agentic job replays by default.
std::string usual_traces_of(std::string_view model_prefix);

/// Returns whether a dataset's path is to be read as "owner/name" or "owner/name@revision".
bool names_hub_dataset(const std::string& path);

void add_dependent_replay_options(const LoadOptions& options, std::vector<DependentOption>& found);
void check_replay_options(const LoadOptions& options);

}  // namespace infersweep
