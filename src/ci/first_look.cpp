#include "ci/first_look.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/newest.hpp"
#include "base/files.hpp"

namespace infersweep::ci {

using analysis::Verdict;
using results::Sample;

std::vector<Sample> samples_in(const fs::path& database, const char* run) {
  if (!is_file(database)) {
    return {};
  }
  const results::Store store = results::Store::open(database);
  return store.find_run(run) ? store.samples(run) : std::vector<Sample>();
}

Baseline::Baseline(const Plan& plan, const WorkFolder& folder) {
  if (plan.baseline_runs.empty()) {
    return;
  }
  std::set<std::string> wanted;
  for (const Shard& shard : plan.shards) {
    for (const Point& point : shard.hosted_on.empty() ? shard.points : std::vector<Point>()) {
      wanted.insert(point.place());
    }
  }
  const results::Store store = results::Store::open(folder.baseline());
  std::vector<results::Run> runs;
  runs.reserve(plan.baseline_runs.size());
  for (const std::string& name : plan.baseline_runs) {
    runs.push_back(store.run(name));
  }
  const analysis::Noise all_noise = analysis::noise_in(store, runs);
  for (Sample& sample : analysis::newest_samples(store, runs)) {
    if (sample.valid() && wanted.contains(place_of(sample))) {
      if (const auto noise = all_noise.find(sample.key); noise != all_noise.end()) {
        noise_.insert(*noise);
      }
      places_.insert(place_of(sample));
      samples_.push_back(std::move(sample));
    }
  }
}

std::vector<analysis::Comparison> Baseline::compare(std::vector<Sample>& base,
                                                    std::span<const Sample> head,
                                                    const Settings& settings) const {
  std::set<std::string> lacking;
  for (const Sample& sample : head) {
    lacking.insert(place_of(sample));
  }
  for (const Sample& sample : base) {
    lacking.erase(place_of(sample));
  }
  std::ranges::copy_if(samples_, std::back_inserter(base),
                       [&](const Sample& sample) { return lacking.contains(place_of(sample)); });
  std::vector<analysis::Comparison> comparisons =
      analysis::compare(base, head, {settings.minimum_effect}, [&] { return noise_; });
  std::erase_if(comparisons, [](const auto& each) { return each.verdict == Verdict::missing; });
  return comparisons;
}

bool is_suspicious(const analysis::Comparison& comparison, const Settings& settings) {
  if (comparison.verdict != Verdict::inconclusive) {
    return comparison.verdict == Verdict::regressed || comparison.verdict == Verdict::improved;
  }
  const auto has_moved = [&](const results::Metric& metric) {
    const std::optional<double> before = comparison.base.median(metric.key);
    const std::optional<double> after = comparison.head.median(metric.key);
    return before && after && std::abs(*after - *before) > settings.suspicious_change * *before;
  };
  return std::ranges::any_of(std::span(results::compared_metrics).first(results::verdict_metrics),
                             has_moved);
}

}  // namespace infersweep::ci
