#pragma once

// What each hardware, framework or precision gives at equal interactivity.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/measurement.hpp"

namespace infersweep::analysis {

/// The measurements that no other beats in both throughput per GPU and interactivity, from the
/// least interactive on.
std::vector<const Measurement*> frontier_of(std::vector<const Measurement*> measurements);

struct AcrossOptions {
  std::string dimension;                 ///< "hardware", "framework" or "precision"
  std::vector<double> interactivities;   ///< Empty means a few round ones that the frontiers share.
  std::map<std::string, double> prices;  ///< Of a GPU for an hour, by canonical hardware.
};

/// One contender at one interactivity. It has no figures if its frontier does not reach that.
struct Offer {
  /// What the contenders have in common, and this one's own name. Empty for what may vary.
  std::map<std::string, std::string> labels;
  double interactivity = 0;
  double lowest_interactivity = 0;
  double highest_interactivity = 0;

  /// Its whole frontier is more interactive than is asked for. The figures are then those of its
  /// nearest point, and it can do at least as well.
  bool is_bound = false;
  std::vector<const Measurement*> sources;  ///< The one or two points that it lies between.
  std::optional<double> throughput;         ///< Tokens a second and working GPU.
  std::optional<double> output_throughput;
  std::optional<double> share_of_best;
  std::optional<double> cost;  ///< Of a million tokens.
  std::optional<double> output_cost;
  std::optional<double> joules;  ///< Of a token.
  std::optional<double> output_joules;
};

/// By workload, then interactivity, then contender. The measurements must outlive the result.
std::vector<Offer> offers_across(std::span<const Measurement> measurements,
                                 const AcrossOptions& options);

}  // namespace infersweep::analysis
