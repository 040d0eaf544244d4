#include "runners/launch/placement.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include <fmt/format.h>

namespace infersweep::runners {

std::vector<std::vector<Place>> places_for(const plan::LaunchPlan& plan, const Settings& settings) {
  std::vector<std::vector<Place>> places;
  std::vector<int> taken(plan.nodes());
  std::map<int, int> first_shared;
  for (const plan::PlannedProcess& process : plan.processes) {
    std::vector<Place>& own = places.emplace_back();
    const int gpus = process.gpus.value_or(plan.devices);
    for (int node = process.node; node < process.node + process.nodes(); ++node) {
      if (!process.gpus && !first_shared.try_emplace(node, taken[node]).second) {
        own.push_back({.node = node, .in_plan = {first_shared[node], gpus}});
      } else {
        own.push_back({.node = node, .in_plan = {taken[node], gpus}});
        taken[node] += gpus;
      }
    }
  }
  for (std::vector<Place>& own : places) {
    for (Place& place : own) {
      // On one machine, the GPUs of the plan's nodes follow each other.
      const int start = settings.is_on_cluster()
                            ? 0
                            : std::accumulate(taken.begin(), taken.begin() + place.node, 0);
      if (settings.uses_gpus()) {
        place.own = {start + place.in_plan.first, place.in_plan.count};
        place.all = {start, taken[place.node]};
      }
      place.node = settings.is_on_cluster() ? place.node : 0;
    }
  }
  return places;
}

bool names_own_gpus(const plan::PlannedProcess& process, const std::vector<Place>& places) {
  const auto planned = process.environment.find(gpu_list_variable);
  if (!process.gpus || planned == process.environment.end()) {
    return false;
  }
  return std::ranges::all_of(places, [&](const Place& place) {
    const GpuRange& own = place.in_plan;
    const auto indices = std::views::iota(own.first, own.first + own.count);
    return planned->second.symbolic() == fmt::format("{}", fmt::join(indices, ","));
  });
}

std::vector<int> gpus_for(const plan::LaunchPlan& plan, const Settings& settings) {
  std::vector<int> counts(settings.is_on_cluster() ? plan.nodes() : 1);
  for (const std::vector<Place>& own : places_for(plan, settings)) {
    for (const Place& place : own) {
      counts[place.node] = std::max(counts[place.node], place.all.first + place.all.count);
    }
  }
  return counts;
}

}  // namespace infersweep::runners
