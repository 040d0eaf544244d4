#pragma once

#include <vector>

#include "traces/trace_plan.hpp"

namespace infersweep::traces {

/// Makes each turn of the agents from `first` on wait for the latest turn of each other one of them
/// that had ended when it began. A wait that another one implies is left out.
void add_barriers(std::vector<Agent>& agents, std::size_t first);

}  // namespace infersweep::traces
