#pragma once

// Each of these functions needs at least one value, and works in double precision.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace infersweep {

double mean(const std::ranges::sized_range auto& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double population_deviation(const std::ranges::sized_range auto& values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) {
    squares += (value - centre) * (value - centre);
  }
  return std::sqrt(squares / static_cast<double>(values.size()));
}

/// Interpolates linearly at rank `percent` / 100 x (n - 1), as NumPy does.
double percentile(const std::ranges::random_access_range auto& sorted, double percent) {
  const double rank = percent / 100 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], rank - static_cast<double>(below));
}

}  // namespace infersweep
