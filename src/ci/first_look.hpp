#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/compare.hpp"
#include "ci/plan.hpp"
#include "ci/settings.hpp"

namespace infersweep::ci {

/// Returns the samples of a run, or none if the database or the run is not there.
std::vector<results::Sample> samples_in(const std::filesystem::path& database, const char* run);

/// Compares the samples of a plan's points, with the data branch's for a base that has none.
class Comparer {
 public:
  Comparer(const Settings& settings, const Plan& plan, const WorkFolder& folder);

  [[nodiscard]] bool has_baseline(const PointPair& point) const;

  /// Gives each sample its point's name as its config key, so that each pairs with its own partner.
  /// With `first_pass`, it adds stored samples to `base`. Both must outlive the result, which has
  /// only the head's points.
  [[nodiscard]] std::vector<analysis::Comparison> compare(std::vector<results::Sample>& base,
                                                          std::vector<results::Sample>& head,
                                                          bool first_pass) const;

  /// Takes a sample that has been compared. Returns null if it is of no planned point.
  [[nodiscard]] const PointPair* point_of(const results::Sample& head) const;

 private:
  void read_baselines(const Plan& plan, const WorkFolder& folder);

  double minimum_effect_;

  // The keys are the ids of a side's job keys.
  std::map<std::string, const PointPair*> by_head_;
  std::map<std::string, const PointPair*> by_base_;
  std::map<std::string, std::vector<results::Sample>> stored_;

  std::map<std::string, const PointPair*> by_name_;  ///< The keys are heads' ids with the names.
  analysis::Noise noise_;
};

/// Returns whether throughput, TTFT or interactivity is worse by more than is suspicious.
bool looks_worse(const analysis::Comparison& comparison, const Settings& settings);

/// Returns whether the partner's concurrency was rounded up, and the head has lost only the
/// throughput per GPU that its lighter load accounts for.
bool is_explained_by_rounding(const PointPair& point, const analysis::Comparison& comparison);

/// Returns whether a first comparison calls for measuring both sides again.
bool is_suspicious(const analysis::Comparison& comparison, const Settings& settings);

}  // namespace infersweep::ci
