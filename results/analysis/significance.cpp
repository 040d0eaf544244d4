#include "analysis/significance.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>

#include "core/ranges.hpp"
#include "core/statistics.hpp"

namespace infersweep::analysis {
namespace {

using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using StudentT = boost::math::students_t_distribution<double, Policy>;

double digamma(double value) {
  return boost::math::digamma(value, Policy());
}

double trigamma(double value) {
  return boost::math::trigamma(value, Policy());
}

/// By bisection, since trigamma only falls. `value` is positive.
double inverse_trigamma(double value) {
  double low = 1e-4;
  double high = 1e8;
  for (int step = 0; step < 60; ++step) {
    const double middle = std::sqrt(low * high);
    (trigamma(middle) > value ? low : high) = middle;
  }
  return low;
}

/// What the points together say of a variance, worth as much as `freedom` further samples.
struct Prior {
  double variance = 0;
  double freedom = 0;
};

/// A variance of 0, from rounded figures, would have no logarithm.
std::vector<double> variances_of(std::span<const Contrast> contrasts) {
  auto variances = to_vector(contrasts, [](const Contrast& contrast) {
    return contrast.scatter.squares / contrast.scatter.freedom;
  });
  std::vector<double> sorted = variances;
  std::ranges::sort(sorted);
  const double least = std::max(1e-5 * percentile(sorted, 50), 1e-12);
  for (double& variance : variances) {
    variance = std::max(variance, least);
  }
  return variances;
}

/// Matches the first two moments of the logarithms of the variances.
Prior fit_prior(std::span<const Contrast> contrasts, std::span<const double> variances) {
  const auto count = static_cast<double>(contrasts.size());
  if (count < 2) {
    return {};
  }
  std::vector<double> unbiased;
  double spread_by_chance = 0;
  for (std::size_t index = 0; index < contrasts.size(); ++index) {
    const double half = contrasts[index].scatter.freedom / 2;
    unbiased.push_back(std::log(variances[index]) - digamma(half) + std::log(half));
    spread_by_chance += trigamma(half) / count;
  }
  Scatter spread;
  spread.add_group(unbiased);
  const double true_spread = spread.squares / spread.freedom - spread_by_chance;
  if (true_spread <= 0) {
    return {.variance = mean(variances), .freedom = 1e8};
  }
  const double half = inverse_trigamma(true_spread);
  return {.variance = std::exp(mean(unbiased) + digamma(half)) / half, .freedom = 2 * half};
}

}  // namespace

void Scatter::add_group(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  squares += count * std::pow(population_deviation(values), 2);
  freedom += count - 1;
}

double Estimate::p_value(double minimum_effect) const {
  const auto beyond = [&](double distance) {
    return cdf(complement(StudentT(freedom), distance / standard_error));
  };
  return beyond(std::abs(change) - minimum_effect) + beyond(std::abs(change) + minimum_effect);
}

std::vector<Estimate> moderate(std::span<const Contrast> contrasts) {
  if (contrasts.empty()) {
    return {};
  }
  const std::vector<double> variances = variances_of(contrasts);
  const Prior prior = fit_prior(contrasts, variances);
  double all_freedom = 0;
  for (const Contrast& contrast : contrasts) {
    all_freedom += contrast.scatter.freedom;
  }

  std::map<double, double> quantiles;  // By freedom, of which there are few values.
  std::vector<Estimate> estimates;
  for (std::size_t index = 0; index < contrasts.size(); ++index) {
    const Contrast& contrast = contrasts[index];
    const double own = contrast.scatter.freedom;
    const double variance =
        (prior.freedom * prior.variance + own * variances[index]) / (prior.freedom + own);
    const double error = std::sqrt(variance * contrast.weight);
    const double freedom = std::min(prior.freedom + own, all_freedom);
    if (!quantiles.contains(freedom)) {
      quantiles[freedom] = quantile(StudentT(freedom), 0.975);
    }
    estimates.push_back({contrast.change, error, freedom, quantiles[freedom] * error});
  }
  return estimates;
}

std::vector<double> corrected(std::span<const double> p_values) {
  std::vector<std::size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return p_values[index]; });
  std::vector<double> result(p_values.size());
  double highest = 0;
  auto remaining = static_cast<double>(p_values.size());
  for (const std::size_t index : order) {
    highest = std::clamp(p_values[index] * remaining, highest, 1.0);
    result[index] = highest;
    --remaining;
  }
  return result;
}

}  // namespace infersweep::analysis
