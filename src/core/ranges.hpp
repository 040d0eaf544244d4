#pragma once

// These stand in for C++23's std::ranges::to.

#include <functional>
#include <ranges>
#include <set>
#include <vector>

namespace infersweep {

/// Returns what `project`, a function or a pointer to a member, makes of each item in turn.
template <class Range, class Project>
auto to_vector(const Range& items, const Project& project) {
  std::vector<std::decay_t<decltype(std::invoke(project, *std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) {
    results.push_back(std::invoke(project, item));
  }
  return results;
}

template <class Range, class Project>
auto to_set(const Range& items, const Project& project) {
  const auto all = to_vector(items, project);
  return std::set(all.begin(), all.end());
}

template <class Map>
auto keys_of(const Map& map) {
  return to_vector(map, [](const auto& entry) { return entry.first; });
}

}  // namespace infersweep
