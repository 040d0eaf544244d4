#pragma once

// Which node and which of its GPUs each process gets. Without Slurm, all nodes are this machine.

#include <vector>

#include "plan/launch_plan.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

struct Place {
  int node = 0;
  int first_gpu = 0;  ///< It counts among the GPUs that the launch has on the node.
  int gpus = 0;
};

/// Returns a place for each process. A runner without GPUs gives it no GPU.
std::vector<Place> places_for(const plan::LaunchPlan& plan, const Settings& settings);

std::vector<int> gpus_for(const plan::LaunchPlan& plan, const Settings& settings);

/// Throws if a node is said to have fewer GPUs. It looks at no machine.
void check_node_size(const plan::LaunchPlan& plan, const Settings& settings);

}  // namespace infersweep::runners
