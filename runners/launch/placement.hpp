#pragma once

// Which node and which of its GPUs each process gets. Without Slurm, all nodes are this machine.

#include <vector>

#include "plan/launch_plan.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners {

/// Consecutive GPUs, counted among those that the launch has on a node.
struct GpuRange {
  int first = 0;
  int count = 0;
};

/// What a process has on one of the plan's nodes.
struct Place {
  int node = 0;      ///< It is the plan's node on a cluster, and otherwise 0.
  GpuRange own;      ///< A runner without GPUs gives it none.
  GpuRange all;      ///< All processes of the plan's node together have these.
  GpuRange in_plan;  ///< These are its own within the plan's node, whatever the runner has.
};

/// Returns the places of each process, of which only an MPI job has several. A node's GPUs are
/// taken in the order of the plan's processes.
std::vector<std::vector<Place>> places_for(const plan::LaunchPlan& plan, const Settings& settings);

inline constexpr const char* gpu_list_variable = "CUDA_VISIBLE_DEVICES";

/// Returns whether the process's planned CUDA_VISIBLE_DEVICES lists just its own GPUs, as the plan
/// counts them. The runner's names for those GPUs then take its place.
bool names_own_gpus(const plan::PlannedProcess& process, const std::vector<Place>& places);

/// Returns how many GPUs the launch has on each real node.
std::vector<int> gpus_for(const plan::LaunchPlan& plan, const Settings& settings);

}  // namespace infersweep::runners
