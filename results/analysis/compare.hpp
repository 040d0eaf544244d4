#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/history.hpp"
#include "analysis/measurement.hpp"
#include "samples/facts.hpp"

namespace infersweep::analysis {

/// The verdicts on a point, with the worst first.
enum class Verdict {
  regressed,
  failed,  ///< The head has it, but with no valid sample.
  inconclusive,
  improved,
  added,  ///< Only the head measured it.
  unchanged,
  missing,  ///< The head does not have it.
};

const char* name_of(Verdict verdict);

struct CompareOptions {
  double minimum_effect = 0.02;  ///< It is a share of the base.
  double alpha = 0.05;           ///< At most this share of whole comparisons may be false alarms.
};

struct MetricTest {
  Estimate estimate;
  std::optional<double> p_value;  ///< It is corrected. Only a verdict's metrics have one.
  double allowance = 0;  ///< Contention could explain this much of the change, as a logarithm.
  double p_value_beyond_allowance = 1;  ///< It is corrected too.
};

struct Comparison {
  Measurement base;
  Measurement head;
  Verdict verdict = Verdict::inconclusive;
  std::string why;  ///< It explains a regression, an improvement or the lack of a conclusion.
  bool uses_history = false;
  std::array<std::optional<MetricTest>, compared_metrics.size()> tests;
  std::vector<results::Difference> differences;
  std::optional<fit::Roofline> roofline;  ///< It is the head's, and the caller fills it in.

  [[nodiscard]] bool may_be_cached() const { return base.may_be_cached || head.may_be_cached; }

  [[nodiscard]] bool gates(const Metric& metric) const {
    return sample().point.workload.scenario.gates(metric);
  }

  [[nodiscard]] const results::Sample& sample() const {
    return head.sample != nullptr ? *head.sample : *base.sample;
  }
};

/// Returns whether a greater share of the head's launches or requests failed than of the base's.
bool fails_more(const Measurement& head, const Measurement& base);

/// Returns the comparisons in the head's order, with missing points last. The samples must outlive
/// the result. `history` is called only if a point has too few repeats.
std::vector<Comparison> compare(std::span<const results::Sample> base,
                                std::span<const results::Sample> head,
                                const CompareOptions& options = {},
                                const std::function<Noise()>& history = {});

}  // namespace infersweep::analysis
