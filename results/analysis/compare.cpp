#include "analysis/compare.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/measurement.hpp"
#include "core/ranges.hpp"
#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "inferencex/result_row.hpp"

namespace infersweep::analysis {
namespace {

/// A point is unchanged only if a change of this share is ruled out.
constexpr double resolution = 0.1;

bool has_both_sides(const Comparison& comparison) {
  return comparison.base.valid_samples > 0 && comparison.head.valid_samples > 0;
}

std::vector<results::Difference> differences_of(const results::Sample& base,
                                                const results::Sample& head) {
  return results::differences_between(results::facts_of(base), results::facts_of(head));
}

Comparison start_comparison(const Pair& pair) {
  Comparison result{.base = pair.base == nullptr ? Measurement() : measure(*pair.base),
                    .head = pair.head == nullptr ? Measurement() : measure(*pair.head)};
  if (pair.head == nullptr) {
    result.verdict = Verdict::missing;
  } else if (result.head.valid_samples == 0) {
    result.verdict = Verdict::failed;
  } else if (result.base.valid_samples == 0) {
    result.verdict = Verdict::added;
  } else {
    result.differences = differences_of(*result.base.sample, *result.head.sample);
    if (!result.differences.empty()) {  // An earlier release may have missed a secret.
      result.differences = differences_of(results::without_secrets(*result.base.sample),
                                          results::without_secrets(*result.head.sample));
    }
  }
  return result;
}

bool has_few_repeats(const Comparison& comparison) {
  const int freedom = comparison.base.valid_samples + comparison.head.valid_samples - 2;
  return has_both_sides(comparison) && freedom < enough_freedom;
}

/// The minimum effect in the direction of `change`, as a logarithm's size.
double least_change(double change, double minimum_effect) {
  return std::abs(std::log1p(change < 0 ? -minimum_effect : minimum_effect));
}

/// Leaves out the values that are 0.
std::vector<double> logarithms_of(std::vector<double> sorted) {
  std::erase(sorted, 0.0);
  for (double& value : sorted) {
    value = std::log(value);
  }
  return sorted;
}

std::optional<Contrast> contrast_of(const Comparison& comparison, std::size_t metric,
                                    const Noise& noise) {
  const std::vector<double> base =
      logarithms_of(comparison.base.values(compared_metrics.at(metric).key));
  const std::vector<double> head =
      logarithms_of(comparison.head.values(compared_metrics.at(metric).key));
  if (base.empty() || head.empty() || comparison.may_be_cached()) {
    return std::nullopt;
  }
  Contrast contrast{
      .change = mean(head) - mean(base),
      .weight = 1 / static_cast<double>(base.size()) + 1 / static_cast<double>(head.size())};
  if (comparison.uses_history && metric < verdict_metrics) {
    contrast.scatter = noise.at(comparison.sample().key).at(metric);  // The base is part of it.
  } else {
    contrast.scatter.add_group(base);
  }
  contrast.scatter.add_group(head);
  return contrast.scatter.freedom > 0 ? std::optional(contrast) : std::nullopt;
}

/// Noise between runs is larger than between repeats, so each kind shares only with its own.
void estimate(std::vector<Comparison>& comparisons, std::size_t metric, bool from_history,
              const Noise& noise) {
  std::vector<Contrast> contrasts;
  std::vector<Comparison*> owners;
  for (Comparison& comparison : comparisons) {
    if (comparison.uses_history != from_history) {
      continue;
    }
    if (const std::optional<Contrast> contrast = contrast_of(comparison, metric, noise)) {
      contrasts.push_back(*contrast);
      owners.push_back(&comparison);
    }
  }
  const std::vector<Estimate> estimates = moderate(contrasts);
  for (std::size_t index = 0; index < owners.size(); ++index) {
    owners[index]->tests.at(metric) = {estimates[index]};
  }
}

bool is_better(const MetricTest& test, std::size_t metric) {
  return (test.estimate.change > 0) == compared_metrics.at(metric).higher_is_better;
}

void add_p_values(std::vector<Comparison>& comparisons, double minimum_effect) {
  std::vector<MetricTest*> tests;
  std::vector<double> plain;
  std::vector<double> beyond_allowance;
  for (Comparison& comparison : comparisons) {
    for (std::size_t metric = 0; metric < verdict_metrics; ++metric) {
      std::optional<MetricTest>& test = comparison.tests.at(metric);
      if (!test || !comparison.gates(compared_metrics.at(metric))) {
        continue;
      }
      test->allowance = is_better(*test, metric)
                            ? contention_allowance(comparison.base, comparison.head)
                            : contention_allowance(comparison.head, comparison.base);
      const double least = least_change(test->estimate.change, minimum_effect);
      tests.push_back(&*test);
      plain.push_back(test->estimate.p_value(least));
      beyond_allowance.push_back(
          test->allowance == 0 ? plain.back() : test->estimate.p_value(least + test->allowance));
    }
  }
  plain = corrected(plain);
  beyond_allowance = corrected(beyond_allowance);
  for (std::size_t index = 0; index < tests.size(); ++index) {
    tests[index]->p_value = plain[index];
    tests[index]->p_value_beyond_allowance = beyond_allowance[index];
  }
}

/// The names of the verdict metrics, by what their tests show.
struct Findings {
  std::vector<std::string> worse;
  std::vector<std::string> better;
  std::vector<std::string> contended;
  std::vector<std::string> suspect;
  std::vector<std::string> noisy;
  std::vector<std::string> untested;
};

Findings findings_of(const Comparison& comparison, const CompareOptions& options) {
  Findings findings;
  for (std::size_t index = 0; index < verdict_metrics; ++index) {
    const Metric& metric = compared_metrics.at(index);
    if (!comparison.gates(metric)) {
      continue;
    }
    const std::optional<MetricTest>& test = comparison.tests.at(index);
    if (!test) {
      if (!comparison.base.values(metric.key).empty() ||
          !comparison.head.values(metric.key).empty()) {
        findings.untested.emplace_back(metric.key);
      }
      continue;
    }
    const double size = std::abs(test->estimate.change);
    const double least = least_change(test->estimate.change, options.minimum_effect);
    if (test->p_value_beyond_allowance <= options.alpha && size > least + test->allowance) {
      (is_better(*test, index) ? findings.better : findings.worse).emplace_back(metric.key);
    } else if (test->allowance > 0 && size > least &&
               (test->p_value <= options.alpha || test->allowance > resolution)) {
      findings.contended.emplace_back(metric.key);
    } else if (size - test->estimate.margin > least) {
      findings.suspect.emplace_back(metric.key);
    } else if (size + test->estimate.margin >
               -std::log1p(-std::max(resolution, options.minimum_effect))) {
      findings.noisy.emplace_back(metric.key);
    }
  }
  return findings;
}

std::pair<Verdict, std::string> judge(const Comparison& comparison, const CompareOptions& options) {
  if (comparison.may_be_cached()) {
    return {Verdict::inconclusive, "its prompts may have been cached"};
  }
  const Findings findings = findings_of(comparison, options);
  if (!findings.worse.empty()) {
    return {Verdict::regressed, "worse " + join(findings.worse, ", ")};
  }
  if (fails_more(comparison.head, comparison.base)) {
    return {Verdict::inconclusive, "more failures than the base"};
  }
  if (!comparison.tests.front()) {
    return {Verdict::inconclusive, "one sample a side, and too little history"};
  }
  if (!findings.untested.empty()) {
    return {Verdict::inconclusive, "too few values of " + join(findings.untested, ", ")};
  }
  if (!findings.contended.empty() && findings.better.empty()) {
    return {Verdict::inconclusive,
            "contention could explain the change in " + join(findings.contended, ", ")};
  }
  if (!findings.better.empty()) {
    return {Verdict::improved, "better " + join(findings.better, ", ")};
  }
  if (!findings.suspect.empty()) {
    return {Verdict::inconclusive, "a possible change in " + join(findings.suspect, ", ")};
  }
  if (!findings.noisy.empty()) {
    return {Verdict::inconclusive, "too much noise in " + join(findings.noisy, ", ")};
  }
  if (std::abs(comparison.base.contention.loss - comparison.head.contention.loss) > resolution) {
    return {Verdict::inconclusive, "contention could hide a change"};
  }
  return {Verdict::unchanged, ""};
}

}  // namespace

bool fails_more(const Measurement& head, const Measurement& base) {
  const auto lost_samples = [](const Measurement& side) {
    const int left_out = side.may_be_cached ? 0 : side.cached_samples;
    return 1.0 * side.other_samples / (side.other_samples + side.valid_samples + left_out);
  };
  const auto lost_requests = [](const Measurement& side) {
    return side.requests > 0 ? side.failed_requests / side.requests : 0;
  };
  return lost_samples(head) > lost_samples(base) || lost_requests(head) > lost_requests(base);
}

const char* name_of(Verdict verdict) {
  constexpr std::array names = {"regressed", "failed",    "inconclusive", "improved",
                                "new",       "unchanged", "missing"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::vector<Comparison> compare(std::span<const results::Sample> base,
                                std::span<const results::Sample> head,
                                const CompareOptions& options,
                                const std::function<Noise()>& history) {
  const std::vector<Repeats> base_repeats = repeats_of(base);
  const std::vector<Repeats> head_repeats = repeats_of(head);
  auto comparisons = to_vector(pair_up(base_repeats, head_repeats), start_comparison);

  const bool needs_history = history && std::ranges::any_of(comparisons, has_few_repeats);
  const Noise noise = needs_history ? history() : Noise();
  for (Comparison& comparison : comparisons) {
    comparison.uses_history =
        has_few_repeats(comparison) && noise.contains(comparison.sample().key);
  }
  for (std::size_t metric = 0; metric < compared_metrics.size(); ++metric) {
    estimate(comparisons, metric, false, noise);
    estimate(comparisons, metric, true, noise);
  }
  add_p_values(comparisons, options.minimum_effect);
  for (Comparison& comparison : comparisons) {
    if (has_both_sides(comparison)) {
      std::tie(comparison.verdict, comparison.why) = judge(comparison, options);
    }
  }
  return comparisons;
}

}  // namespace infersweep::analysis
