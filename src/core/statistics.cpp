#include "core/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace infersweep {
namespace {

template <class Number>
double mean_of(std::span<const Number> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

template <class Number>
double deviation_of(std::span<const Number> values) {
  const double centre = mean_of(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - centre) * (value - centre);
  }
  return std::sqrt(squares / static_cast<double>(values.size()));
}

template <class Number>
double percentile_of(std::span<const Number> sorted, double percent) {
  const double rank = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], rank - static_cast<double>(below));
}

}  // namespace

double mean(std::span<const double> values) {
  return mean_of(values);
}

double population_deviation(std::span<const double> values) {
  return deviation_of(values);
}

double percentile(std::span<const double> sorted, double percent) {
  return percentile_of(sorted, percent);
}

double mean(std::span<const float> values) {
  return mean_of(values);
}

double population_deviation(std::span<const float> values) {
  return deviation_of(values);
}

double percentile(std::span<const float> sorted, double percent) {
  return percentile_of(sorted, percent);
}

}  // namespace infersweep
