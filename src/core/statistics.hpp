#pragma once

#include <span>

namespace infersweep {

// Each of these functions needs at least one value.

double mean(std::span<const double> values);
double mean(std::span<const float> values);
double population_deviation(std::span<const double> values);
double population_deviation(std::span<const float> values);

/// Interpolates linearly at rank `percent` / 100 x (n - 1), as NumPy does.
double percentile(std::span<const double> sorted, double percent);
double percentile(std::span<const float> sorted, double percent);

}  // namespace infersweep
