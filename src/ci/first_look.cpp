#include "ci/first_look.hpp"

#include <algorithm>
#include <cmath>

#include "core/ranges.hpp"
#include "inferencex/identity.hpp"
#include "platform/files.hpp"

namespace infersweep::ci {

using analysis::Verdict;
using results::Sample;

namespace {

/// Returns the change in the metric's median as a share of the base's. Above 0 is better.
std::optional<double> gain_in(const Metric& metric, const analysis::Comparison& comparison) {
  const std::optional<double> before = comparison.base.median(metric.key);
  const std::optional<double> after = comparison.head.median(metric.key);
  if (before > 0.0 && after && comparison.gates(metric)) {
    return (*after / *before - 1) * (metric.higher_is_better ? 1 : -1);
  }
  return std::nullopt;
}

/// Returns the gains in the metrics that a verdict rests on.
std::vector<double> gains_of(const analysis::Comparison& comparison) {
  std::vector<double> gains;
  for (const Metric& metric : metrics_for<use::verdict>) {
    if (const std::optional<double> gain = gain_in(metric, comparison)) {
      gains.push_back(*gain);
    }
  }
  return gains;
}

void rename_as(const PointPair& point, Sample& sample) {
  const results::Point head = point.head.point;
  results::Point labels = point.replaces_another_launch() ? head : sample.point;
  labels.variant = head.variant;
  labels.model = head.model;
  labels.model_prefix = head.model_prefix;
  sample.config_key = point.name;
  sample.point = labels;
  sample.key = results::key_of(sample.point);
}

}  // namespace

std::vector<Sample> samples_in(const fs::path& database, const char* run) {
  if (!is_file(database)) {
    return {};
  }
  const results::Store store = results::Store::open(database);
  return store.find_run(run) ? store.samples(run) : std::vector<Sample>();
}

Comparer::Comparer(const Settings& settings, const Plan& plan, const WorkFolder& folder)
    : minimum_effect_(settings.minimum_effect) {
  for (const Shard& shard : plan.shards) {
    for (const PointPair& point : shard.points) {
      if (shard.is_eval()) {
        continue;
      }
      by_head_[point.head.id()] = &point;
      by_name_[JobKey{point.name, point.head.point, point.head.settings}.id()] = &point;
      if (!point.base.config_key.empty()) {
        by_base_[point.base.id()] = &point;
      }
    }
  }
  if (!plan.baseline_runs.empty()) {
    read_baselines(plan, folder);
  }
}

void Comparer::read_baselines(const Plan& plan, const WorkFolder& folder) {
  const results::Store store = results::Store::open(folder.baseline());
  const auto runs =
      to_vector(plan.baseline_runs, [&](const std::string& name) { return store.run(name); });
  const analysis::Noise all_noise = analysis::noise_in(store, runs);
  auto chosen = to_set(by_base_, [](const auto& one) { return one.second->baseline_run; });
  chosen.erase("");
  for (const std::string& run : chosen) {
    for (const Sample& sample : store.samples(run)) {
      const auto found = by_base_.find(job_key_of(sample).id());
      if (!sample.valid() || found == by_base_.end() || found->second->baseline_run != run) {
        continue;
      }
      stored_[found->first].push_back(sample);
      if (const auto noise = all_noise.find(sample.key); noise != all_noise.end()) {
        noise_.insert(*noise);
      }
    }
  }
}

bool Comparer::has_baseline(const PointPair& point) const {
  return !point.baseline_run.empty() && stored_.contains(point.base.id());
}

std::vector<analysis::Comparison> Comparer::compare(std::vector<Sample>& base,
                                                    std::vector<Sample>& head,
                                                    bool first_pass) const {
  if (first_pass) {
    for (const auto& stored : stored_) {
      base.insert(base.end(), stored.second.begin(), stored.second.end());
    }
  }
  for (const auto& [samples, points] : {std::pair(&base, &by_base_), std::pair(&head, &by_head_)}) {
    for (Sample& sample : *samples) {
      if (const auto found = points->find(job_key_of(sample).id()); found != points->end()) {
        rename_as(*found->second, sample);
      }
    }
  }
  std::vector<analysis::Comparison> comparisons =
      analysis::compare(base, head, {minimum_effect_}, [&] { return noise_; });
  std::erase_if(comparisons, [](const auto& each) { return each.verdict == Verdict::missing; });
  return comparisons;
}

const PointPair* Comparer::point_of(const Sample& head) const {
  const auto found = by_name_.find(job_key_of(head).id());
  return found == by_name_.end() ? nullptr : found->second;
}

bool is_explained_by_rounding(const PointPair& point, const analysis::Comparison& comparison) {
  constexpr double tolerated_loss = 0.1;
  const auto load_per_gpu = [](const JobKey& job_key) {
    const results::Point labels = job_key.point;
    return labels.concurrency / labels.gpus();
  };
  const double share =
      point.changes_gpu_count() ? load_per_gpu(point.head) / load_per_gpu(point.base) : 1;
  const auto has_held = [&](const Metric& metric) {
    const double expected = metric.key == std::string_view("tput_per_gpu") ? share : 1;
    return 1 + gain_in(metric, comparison).value_or(0) >= expected * (1 - tolerated_loss);
  };
  return share < 1 && std::ranges::all_of(metrics_for<use::verdict>, has_held);
}

bool looks_worse(const analysis::Comparison& comparison, const Settings& settings) {
  return std::ranges::any_of(gains_of(comparison),
                             [&](double gain) { return gain < -settings.suspicious_change; });
}

bool is_suspicious(const analysis::Comparison& comparison, const Settings& settings) {
  if (comparison.verdict == Verdict::added) {
    return comparison.base.other_samples > 0;  // One bad launch of the base must not excuse it.
  }
  if (comparison.verdict != Verdict::inconclusive) {
    return comparison.verdict == Verdict::regressed || comparison.verdict == Verdict::improved;
  }
  return analysis::fails_more(comparison.head, comparison.base) ||
         std::ranges::any_of(gains_of(comparison), [&](double gain) {
           return std::abs(gain) > settings.suspicious_change;
         });
}

}  // namespace infersweep::ci
