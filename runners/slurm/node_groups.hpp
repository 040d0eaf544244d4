#pragma once

// How a plan's nodes become a Slurm job's. The job has a component for each kind of hardware. Slurm
// runs the worker on the first node of the first component, so that one is the plan's `load_node`.

#include <optional>
#include <string>
#include <vector>

#include "plan/launch_plan.hpp"
#include "runners/site/settings.hpp"

namespace infersweep::runners::slurm {

/// One component of a job.
struct NodeGroup {
  std::string hardware;    ///< It is in lower case, or empty if no process names any.
  std::vector<int> nodes;  ///< These are the plan's numbers for its nodes, in Slurm's order.

  /// Returns the largest number that one of its nodes has in a list for all of the plan's nodes.
  [[nodiscard]] int most_of(const std::vector<int>& counts) const;
};

/// A node whose processes name no hardware is like the next one that does, or else like the last.
/// Throws if the processes of a node disagree.
std::vector<NodeGroup> node_groups_of(const plan::LaunchPlan& plan);

/// Returns what the site says of the group's hardware, which may be nothing.
HardwareSettings hardware_for(const NodeGroup& group, const Settings& settings);

struct JobNode {
  std::optional<int> group;  ///< It is empty unless the job has several components.
  int index = 0;             ///< It counts within the component.
};

JobNode job_node_of(const plan::LaunchPlan& plan, int node);

}  // namespace infersweep::runners::slurm
