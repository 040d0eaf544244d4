#include "runners/launch/placement.hpp"

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::runners {

std::vector<Place> places_for(const plan::LaunchPlan& plan, const Settings& settings) {
  std::vector<Place> places;
  std::map<int, int> taken;         // By the real node.
  std::map<int, int> first_shared;  // By the plan's node.
  for (const plan::PlannedProcess& process : plan.processes) {
    const int node = settings.is_on_cluster() ? process.node : 0;
    const int gpus = settings.uses_gpus() ? process.gpus.value_or(plan.devices) : 0;
    if (!process.gpus && !first_shared.try_emplace(process.node, taken[node]).second) {
      places.push_back({node, first_shared[process.node], gpus});
    } else {
      places.push_back({node, taken[node], gpus});
      taken[node] += gpus;
    }
  }
  return places;
}

std::vector<int> gpus_for(const plan::LaunchPlan& plan, const Settings& settings) {
  std::vector<int> counts(settings.is_on_cluster() ? plan.nodes() : 1);
  for (const Place& place : places_for(plan, settings)) {
    counts[place.node] = std::max(counts[place.node], place.first_gpu + place.gpus);
  }
  return counts;
}

void check_node_size(const plan::LaunchPlan& plan, const Settings& settings) {
  Settings spread = settings;
  if (settings.entry.empty()) {
    spread.slurm.emplace();  // Whatever comes to serve the label may have several nodes.
  }
  const int gpus = std::ranges::max(gpus_for(plan, spread));
  if (gpus > settings.gpus_per_node.value_or(gpus)) {
    fail("it needs {} on a node, and one has {}", count_of(gpus, "GPU"), *settings.gpus_per_node);
  }
}

}  // namespace infersweep::runners
