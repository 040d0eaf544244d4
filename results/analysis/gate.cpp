#include "analysis/gate.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "tables/point_columns.hpp"

namespace infersweep::analysis {
namespace {

/// A loss beyond this share fails the gate even without proof.
constexpr double intolerable_loss = 0.1;

/// Returns the share by which a metric got worse, from the logarithm of the head's over the base's.
double loss_of(const Metric& metric, double change) {
  return metric.higher_is_better ? -std::expm1(change) : std::expm1(change);
}

/// The configs of which the head has a point. An imported row has no key, and then its model,
/// hardware, framework and precision stand for its config.
class HeadConfigs {
 public:
  explicit HeadConfigs(std::span<const Comparison> comparisons) {
    for (const Comparison& comparison : comparisons) {
      if (const results::Sample* sample = comparison.head.sample) {
        keys_[series_of(*sample)].insert(sample->config_key);
      }
    }
  }

  [[nodiscard]] bool has(const results::Sample& sample) const {
    const auto found = keys_.find(series_of(sample));
    return found != keys_.end() && (sample.config_key.empty() || found->second.contains("") ||
                                    found->second.contains(sample.config_key));
  }

 private:
  static std::string series_of(const results::Sample& sample) {
    const results::Point point = canonical(sample.point);
    return fmt::format("{}\n{}\n{}\n{}", point.model_prefix, point.hardware, point.framework,
                       point.precision);
  }

  std::map<std::string, std::set<std::string>> keys_;
};

const char* why_unproven(const Comparison& comparison, bool was_tested) {
  if (comparison.may_be_cached()) {
    return "although its prompts may have been cached";
  }
  return was_tested ? "with an interval that lies wholly beyond 10%"
                    : "whose noise is unknown; --repeat would tell whether it is real";
}

std::string describe_failures(const Measurement& side) {
  return fmt::format("{} of {} launches and {:.0f} of {:.0f} requests", side.other_samples,
                     side.other_samples + side.valid_samples, side.failed_requests, side.requests);
}

}  // namespace

std::string PossibleLoss::describe() const {
  return fmt::format("a {} of {:.1f}% in {}", metric->higher_is_better ? "drop" : "rise", percent,
                     metric->key);
}

std::optional<PossibleLoss> possible_loss(const Comparison& comparison, std::size_t metrics) {
  std::optional<PossibleLoss> worst;
  for (std::size_t index = 0; index < metrics; ++index) {
    const Metric& metric = compared_metrics.at(index);
    if (const std::optional<MetricTest>& test = comparison.tests.at(index);
        test && comparison.gates(metric)) {
      const Estimate& estimate = test->estimate;
      const double end = estimate.change + (metric.higher_is_better ? -1 : 1) * estimate.margin;
      const double percent = std::max(0.0, 100 * loss_of(metric, end));
      if (!worst || percent > worst->percent) {
        worst = {&metric, percent};
      }
    }
  }
  return worst;
}

std::string unproven_loss(const Comparison& comparison) {
  // A cache can only flatter a side, so it excuses a loss only if the base alone may have had it.
  if (comparison.verdict != Verdict::inconclusive ||
      (comparison.base.may_be_cached && !comparison.head.may_be_cached)) {
    return "";
  }
  for (std::size_t index = 0; index < verdict_metrics; ++index) {
    const Metric& metric = compared_metrics.at(index);
    const std::optional<double> base = comparison.base.median(metric.key);
    const std::optional<double> head = comparison.head.median(metric.key);
    if (!(base > 0.0) || !head || !comparison.gates(metric)) {
      continue;
    }
    const std::optional<MetricTest>& test = comparison.tests.at(index);
    const double change = test ? test->estimate.change : std::log(*head / *base);
    const double doubt = test ? test->estimate.margin + test->allowance : 0;
    const double rounding = 1e-9;
    if (loss_of(metric, change + (metric.higher_is_better ? doubt : -doubt)) >
        intolerable_loss + rounding) {
      return fmt::format("{}, {}", PossibleLoss{&metric, 100 * loss_of(metric, change)}.describe(),
                         why_unproven(comparison, test.has_value()));
    }
  }
  return "";
}

std::vector<Objection> objections_to(std::span<const Comparison> comparisons, bool base_is_branch) {
  const HeadConfigs head_configs(comparisons);
  std::vector<Objection> objections;
  bool has_pair = false;
  bool has_cached_pair = false;
  for (const Comparison& comparison : comparisons) {
    const auto object = [&](const char* kind, const std::string& cause) {
      objections.push_back({kind, fmt::format("{}: {}",
                                              describe_point(comparison.sample().point,
                                                             comparison.sample().conditions),
                                              cause)});
    };
    const Measurement& base = comparison.base;
    const Measurement& head = comparison.head;
    if (comparison.verdict == Verdict::failed) {
      object("failed", "it failed: " + head.reason);
    } else if (comparison.verdict == Verdict::missing) {
      if (base.valid_samples > 0 && (!base_is_branch || head_configs.has(*base.sample))) {
        object("missing", "it is missing from the head");
      }
    } else if (comparison.verdict != Verdict::added) {
      (comparison.may_be_cached() ? has_cached_pair : has_pair) = true;
      if (comparison.verdict == Verdict::regressed) {
        object("regressed", "it regressed: " + comparison.why);
      } else if (fails_more(head, base)) {
        object("failures", fmt::format("the head has more failures: it lost {}, and the base {}",
                                       describe_failures(head), describe_failures(base)));
      }
      if (const std::string loss = unproven_loss(comparison); !loss.empty()) {
        object("unproven", "it is worse by " + loss);
      }
    }
  }
  if (!has_pair) {
    objections.push_back(
        {"unpaired", has_cached_pair
                         ? "nothing was compared, since every pair's prompts may have been cached"
                         : "nothing pairs: no point has a valid sample on both sides"});
  }
  return objections;
}

}  // namespace infersweep::analysis
