#pragma once

// Whether a comparison lets a change through.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/compare.hpp"

namespace infersweep::analysis {

struct Objection {
  /// It is "regressed", "failed", or an allowable "missing", "unpaired", "failures" or "unproven".
  std::string kind;
  std::string text;
};

/// A branch keeps the points of every config that it ever measured. So with `base_is_branch`, a
/// point counts as missing only if the head measured some other point of its config.
std::vector<Objection> objections_to(std::span<const Comparison> comparisons, bool base_is_branch);

/// Describes a loss of over 10% that is no proven regression, or returns "". Its noise is unknown,
/// or else its whole interval lies beyond that and beyond what contention could explain.
std::string unproven_loss(const Comparison& comparison);

/// The worst end of the intervals of the metrics that a verdict rests on.
struct PossibleLoss {
  const Metric* metric = nullptr;
  double percent = 0;  ///< It is 0 if even that end is no loss.

  /// Returns "a drop of 12.0% in tput_per_gpu" or "a rise of 8.5% in median_ttft".
  [[nodiscard]] std::string describe() const;
};

/// Looks at the first `metrics` compared metrics. Returns nothing if the point's noise is unknown.
std::optional<PossibleLoss> possible_loss(const Comparison& comparison,
                                          std::size_t metrics = verdict_metrics);

}  // namespace infersweep::analysis
