#include "analysis/history.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "samples/sample.hpp"

namespace infersweep::analysis {
namespace {

/// Older ones would add little but the real changes since.
constexpr std::size_t most_samples = 20;

/// Adds the scatter of a series, but not of the lasting steps in it, which are real changes. A step
/// is at least 5% and eight standard errors high, and has two samples on each side.
void add_levels(Scatter& scatter, std::span<const double> series) {
  std::size_t best_split = 0;
  double best_score = 8;
  for (std::size_t split = 2; split + 2 <= series.size(); ++split) {
    const std::span<const double> newer = series.first(split);
    const std::span<const double> older = series.subspan(split);
    Scatter within;
    within.add_group(newer);
    within.add_group(older);
    const double step = std::abs(mean(newer) - mean(older));
    const double weight =
        1 / static_cast<double>(newer.size()) + 1 / static_cast<double>(older.size());
    const double score = step / std::sqrt(within.squares / within.freedom * weight);
    if (step > 0.05 && score > best_score) {
      best_split = split;
      best_score = score;
    }
  }
  if (best_split > 0) {
    add_levels(scatter, series.first(best_split));
    add_levels(scatter, series.subspan(best_split));
  } else if (!series.empty()) {
    scatter.add_group(series);
  }
}

/// Only a point with a file of prompts can be, so no other's row has to be read.
bool may_be_cached(const results::Store& store, const results::Brief& brief,
                   const std::string& key) {
  return contains(key, "\"dataset\"") &&
         store.samples_with({&brief.id, 1}).at(0).conditions.may_be_cached;
}

struct PastSample {
  std::string launch_hash;
  VerdictValues values;
};

/// Where launches change too often to show the noise by themselves, their differences count as
/// noise too, which errs towards no verdict.
Scatter scatter_of(const std::vector<PastSample>& samples, std::size_t metric) {
  std::vector<double> all;
  std::map<std::string_view, std::vector<double>> by_launch;
  for (const PastSample& sample : samples) {
    if (const std::optional<double> value = sample.values.at(metric); value > 0.0) {
      all.push_back(std::log(*value));
      by_launch[sample.launch_hash].push_back(all.back());
    }
  }
  Scatter scatter;
  for (const auto& [launch, series] : by_launch) {
    add_levels(scatter, series);
  }
  if (scatter.freedom < enough_freedom) {
    scatter = {};
    add_levels(scatter, all);
  }
  return scatter;
}

}  // namespace

Noise noise_in(const results::Store& store, std::span<const results::Run> runs) {
  const results::PointNumbers points = store.point_numbers();
  std::vector<std::vector<PastSample>> histories(points.keys.size());
  for (const results::Run& run : runs) {
    for (const results::Brief& brief : store.briefs(run)) {
      const std::size_t point = points.by_id.at(brief.point_id);
      std::vector<PastSample>& history = histories[point];
      // Equal figures are one measurement that was imported twice, and would pass for no noise.
      if (brief.status == results::Status::ok && history.size() < most_samples &&
          std::ranges::count(history, brief.values, &PastSample::values) == 0 &&
          !may_be_cached(store, brief, points.keys[point])) {
        history.push_back({brief.launch_hash, brief.values});
      }
    }
  }
  Noise noise;
  for (std::size_t point = 0; point < histories.size(); ++point) {
    Noise::mapped_type scatters;
    for (std::size_t metric = 0; metric < scatters.size(); ++metric) {
      scatters.at(metric) = scatter_of(histories[point], metric);
    }
    if (scatters.front().freedom >= enough_freedom) {
      noise[points.keys[point]] = scatters;
    }
  }
  return noise;
}

}  // namespace infersweep::analysis
