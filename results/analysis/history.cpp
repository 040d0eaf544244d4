#include "analysis/history.hpp"

#include <cmath>
#include <map>

namespace infersweep::analysis {
namespace {

/// Older ones would add little but the real changes since.
constexpr int most_samples = 20;

struct PointHistory {
  int samples = 0;
  std::map<std::string, std::array<std::vector<double>, results::verdict_metrics>> by_launch;

  void add(const results::Brief& brief) {
    if (brief.status != results::Status::ok || samples == most_samples) {
      return;
    }
    ++samples;
    for (std::size_t metric = 0; metric < results::verdict_metrics; ++metric) {
      if (const std::optional<double> value = brief.values.at(metric); value > 0.0) {
        by_launch[brief.launch].at(metric).push_back(std::log(*value));
      }
    }
  }
};

}  // namespace

Noise noise_in(const results::Store& store, std::span<const results::Run> runs) {
  const results::PointNumbers points = store.point_numbers();
  std::vector<PointHistory> histories(points.keys.size());
  for (const results::Run& run : runs) {
    for (const results::Brief& brief : store.briefs(run)) {
      histories[points.by_id.at(brief.point_id)].add(brief);
    }
  }
  Noise noise;
  for (std::size_t point = 0; point < histories.size(); ++point) {
    for (const auto& [launch, series] : histories[point].by_launch) {
      for (std::size_t metric = 0; metric < results::verdict_metrics; ++metric) {
        if (!series.at(metric).empty()) {
          noise[points.keys[point]].at(metric).add_group(series.at(metric));
        }
      }
    }
  }
  return noise;
}

}  // namespace infersweep::analysis
