#pragma once

// What each hardware, framework or precision gives at equal interactivity.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/measurement.hpp"

namespace infersweep::analysis {

/// Keeps those that none beats in both throughput per GPU and interactivity, sorted by the latter.
std::vector<const Measurement*> frontier_of(std::vector<const Measurement*> measurements);

struct AcrossOptions {
  std::string dimension;                 ///< It is "hardware", "framework" or "precision".
  std::vector<double> interactivities;   ///< Empty means a few round ones that the frontiers share.
  std::map<std::string, double> prices;  ///< Each is for a GPU-hour, by canonical hardware.
};

/// One contender at one interactivity. It has no figures if its frontier does not reach that.
struct Offer {
  /// These are what the contenders share, and this one's own name. A label that may vary is empty.
  std::map<std::string, std::string> labels;
  double interactivity = 0;
  double lowest_interactivity = 0;
  double highest_interactivity = 0;

  /// Its whole frontier is more interactive than is asked for. The figures are then those of its
  /// nearest point, and it can do at least as well.
  bool is_bound = false;
  std::vector<const Measurement*> sources;  ///< It lies between these one or two points.
  std::optional<double> throughput;         ///< It is in tokens a second and working GPU.
  std::optional<double> output_throughput;
  std::optional<double> share_of_best;
  std::optional<double> cost;  ///< It is the cost of a million tokens.
  std::optional<double> output_cost;
  std::optional<double> joules;  ///< It is the energy of one token.
  std::optional<double> output_joules;
};

/// Sorts the offers by workload, interactivity and contender. The measurements must outlive them.
std::vector<Offer> offers_across(std::span<const Measurement> measurements,
                                 const AcrossOptions& options);

}  // namespace infersweep::analysis
