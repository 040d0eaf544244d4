#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/compare.hpp"
#include "ci/plan.hpp"
#include "ci/settings.hpp"

namespace infersweep::ci {

/// The samples of a run. None if the database or the run is not there.
std::vector<results::Sample> samples_in(const std::filesystem::path& database, const char* run);

/// What the data branch says of the points that run on our own machines.
class Baseline {
 public:
  Baseline(const Plan& plan, const WorkFolder& folder);

  [[nodiscard]] bool has(const Point& point) const { return places_.contains(point.place()); }

  /// Of the head's points, against their `base` samples or else the stored ones, which it adds to
  /// those. Both must outlive the result.
  [[nodiscard]] std::vector<analysis::Comparison> compare(std::vector<results::Sample>& base,
                                                          std::span<const results::Sample> head,
                                                          const Settings& settings) const;

 private:
  std::vector<results::Sample> samples_;
  std::set<std::string> places_;
  analysis::Noise noise_;
};

/// Whether a first comparison calls for measuring both sides again.
bool is_suspicious(const analysis::Comparison& comparison, const Settings& settings);

}  // namespace infersweep::ci
