#include "analysis/newest.hpp"

#include <algorithm>
#include <map>

#include "core/ranges.hpp"

namespace infersweep::analysis {
namespace {

using results::Run;

/// The samples of one launch in one run.
struct Group {
  std::size_t run = 0;
  bool has_valid = false;
  std::vector<std::int64_t> ids;
};

/// By launch.
using Groups = std::map<std::string, Group>;

/// By a point's number and a config key.
using Configs = std::map<std::pair<std::size_t, std::string>, Groups>;

bool has_valid(const Groups& groups) {
  return std::ranges::any_of(groups, [](const auto& entry) { return entry.second.has_valid; });
}

Configs configs_in(const std::vector<results::Brief>& briefs, std::size_t run,
                   const results::PointNumbers& points) {
  Configs configs;
  for (const results::Brief& brief : briefs) {
    // A config key names one launch, however that changes from run to run.
    const std::string launch = brief.config_key.empty() ? brief.launch_hash : "";
    Group& group = configs[{points.by_id.at(brief.point_id), brief.config_key}][launch];
    group.run = run;
    group.has_valid = group.has_valid || brief.status == results::Status::ok;
    group.ids.push_back(brief.id);
  }
  return configs;
}

/// A newer launch replaces an older one. But launches that one run had side by side are
/// alternatives, and a newer run with fewer has not replaced them all.
void add_older(Groups& chosen, const Groups& older, std::size_t runs_whose_failures_stand) {
  const auto gives_way = [&](const auto& entry) {
    return !entry.second.has_valid && entry.second.run >= runs_whose_failures_stand;
  };
  if (has_valid(older) && std::ranges::all_of(chosen, gives_way)) {
    chosen.clear();
  }
  const bool had_more = older.size() > chosen.size();
  for (const auto& [launch, group] : older) {
    const auto known = chosen.find(launch);
    if (known == chosen.end() ? had_more : group.has_valid && gives_way(*known)) {
      chosen[launch] = group;
    }
  }
}

std::vector<results::Sample> choose(const results::Store& store, std::span<const Run> runs,
                                    std::size_t runs_whose_failures_stand) {
  if (runs.size() == 1) {
    return store.samples(runs.front().name);
  }
  const results::PointNumbers points = store.point_numbers();
  Configs chosen;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const auto& [config, groups] : configs_in(store.briefs(runs[run]), run, points)) {
      add_older(chosen[config], groups, runs_whose_failures_stand);
    }
  }
  std::vector<std::pair<std::size_t, std::int64_t>> runs_and_ids;
  for (const auto& [config, groups] : chosen) {
    for (const auto& [launch, group] : groups) {
      if (group.has_valid || runs_whose_failures_stand == 0 ||
          group.run < runs_whose_failures_stand) {
        for (const std::int64_t id : group.ids) {
          runs_and_ids.emplace_back(group.run, id);
        }
      }
    }
  }
  std::ranges::sort(runs_and_ids);
  return store.samples_with(to_vector(runs_and_ids, [](const auto& pair) { return pair.second; }));
}

}  // namespace

std::vector<results::Sample> newest_samples(const results::Store& store,
                                            std::span<const Run> runs) {
  return choose(store, runs, 0);
}

std::vector<results::Sample> newest_samples_of_head(const results::Store& store,
                                                    std::span<const Run> runs) {
  const std::string& tip = runs.front().commit;
  const auto earlier = std::ranges::find_if(
      runs.subspan(1), [&](const Run& run) { return tip.empty() || run.commit != tip; });
  return choose(store, runs, earlier - runs.begin());
}

}  // namespace infersweep::analysis
