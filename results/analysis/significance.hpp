#pragma once

// A moderated t-test (Smyth 2004) against a minimum effect (McCarthy and Smyth 2009).

#include <span>
#include <vector>

namespace infersweep::analysis {

/// The spread of values around the means of their groups.
struct Scatter {
  double squares = 0;
  double freedom = 0;  ///< Degrees of it.

  void add_group(std::span<const double> values);
};

/// One metric at one point. All is in natural logarithms.
struct Contrast {
  double change = 0;  ///< The head's mean less the base's.
  double weight = 0;  ///< 1/n + 1/m, for sides of n and m samples.
  Scatter scatter;    ///< Has some freedom.
};

struct Estimate {
  double change = 0;
  double standard_error = 0;
  double freedom = 0;
  double margin = 0;  ///< Half the 95% interval.

  /// The chance of so large a change, if the true one is at most `minimum_effect` either way.
  [[nodiscard]] double p_value(double minimum_effect) const;
};

/// Draws each contrast's variance towards the common one, as far as their agreement allows.
std::vector<Estimate> moderate(std::span<const Contrast> contrasts);

/// Holm's correction: any of these falls below a level by chance no more often than that level.
std::vector<double> corrected(std::span<const double> p_values);

}  // namespace infersweep::analysis
