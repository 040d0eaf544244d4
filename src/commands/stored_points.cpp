#include "commands/stored_points.hpp"

#include <algorithm>
#include <set>

#include "analysis/newest.hpp"
#include "analysis/selection.hpp"
#include "core/error.hpp"

namespace infersweep::cli {

std::vector<results::Run> named_runs(const results::Store& store,
                                     const std::vector<std::string>& names) {
  std::set<std::int64_t> ids;
  for (const std::string& name : names) {
    for (const results::Run& run : analysis::select(store, name, ".").runs) {
      ids.insert(run.id);
    }
  }
  std::vector<results::Run> runs = store.runs();
  if (runs.empty()) {
    fail("the database {} has no runs", store.database().name());
  }
  std::erase_if(runs,
                [&](const results::Run& run) { return !names.empty() && !ids.contains(run.id); });
  std::ranges::reverse(runs);
  runs = analysis::in_commit_order(std::move(runs), ".");
  std::ranges::reverse(runs);
  return runs;
}

std::vector<results::Sample> chosen_samples(const results::Store& store, const PointFlags& flags) {
  std::vector<results::Run> runs;
  if (!flags.source.empty()) {
    runs = analysis::select(store, flags.source, ".").runs;
  } else {
    const std::vector<results::Run> all = named_runs(store, {});
    runs.assign(all.rbegin(), flags.filter.ids.empty() ? all.rbegin() + 1 : all.rend());
  }
  return analysis::filtered(analysis::newest_samples(store, runs), flags.filter);
}

}  // namespace infersweep::cli
