#include "runners/slurm/node_groups.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::runners::slurm {
namespace {

std::map<int, std::string> hardware_by_node(const plan::LaunchPlan& plan) {
  std::map<int, std::string> named;
  for (const plan::PlannedProcess& process : plan.processes) {
    const std::string hardware = to_lower(process.hardware);
    for (int node = process.node; node < process.node + process.nodes(); ++node) {
      if (!hardware.empty() && named.try_emplace(node, hardware).first->second != hardware) {
        fail("its node {} would have to be both {} and {}", node, printable(named[node]),
             printable(hardware));
      }
    }
  }
  return named;
}

}  // namespace

int NodeGroup::most_of(const std::vector<int>& counts) const {
  return std::ranges::max(to_vector(nodes, [&](int node) { return counts.at(node); }));
}

std::vector<NodeGroup> node_groups_of(const plan::LaunchPlan& plan) {
  const std::map<int, std::string> named = hardware_by_node(plan);
  const int count = plan.nodes();
  std::vector<NodeGroup> groups;
  for (int turn = 0; turn < count; ++turn) {
    const int node = (plan.load_node + turn) % count;
    std::string hardware;
    if (!named.empty()) {
      const auto next = named.lower_bound(node);
      hardware = next == named.end() ? named.rbegin()->second : next->second;
    }
    const auto found = std::ranges::find(groups, hardware, &NodeGroup::hardware);
    (found == groups.end() ? groups.emplace_back(NodeGroup{hardware}) : *found)
        .nodes.push_back(node);
  }
  return groups;
}

HardwareSettings hardware_for(const NodeGroup& group, const Settings& settings) {
  return settings.slurm && settings.slurm->hardware.contains(group.hardware)
             ? settings.slurm->hardware.at(group.hardware)
             : HardwareSettings();
}

JobNode job_node_of(const plan::LaunchPlan& plan, int node) {
  const std::vector<NodeGroup> groups = node_groups_of(plan);
  for (int group = 0; group < std::ssize(groups); ++group) {
    const std::vector<int>& nodes = groups[group].nodes;
    if (const auto found = std::ranges::find(nodes, node); found != nodes.end()) {
      return {groups.size() > 1 ? std::optional(group) : std::nullopt,
              static_cast<int>(found - nodes.begin())};
    }
  }
  fail("the plan has no node {}", node);
}

}  // namespace infersweep::runners::slurm
