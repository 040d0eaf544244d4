#pragma once

// A moderated t-test (Smyth 2004) against a minimum effect (McCarthy and Smyth 2009).

#include <span>
#include <vector>

namespace infersweep::analysis {

/// The spread of values around the means of their groups.
struct Scatter {
  double squares = 0;
  double freedom = 0;  ///< It counts the degrees of freedom.

  void add_group(std::span<const double> values);
};

/// One metric at one point, in natural logarithms.
struct Contrast {
  double change = 0;  ///< It is the head's mean less the base's.
  double weight = 0;  ///< It is 1/n + 1/m, for sides of n and m samples.
  Scatter scatter;    ///< It has some degrees of freedom.
};

struct Estimate {
  double change = 0;
  double standard_error = 0;
  double freedom = 0;
  double margin = 0;  ///< It is half the 95% interval.

  /// Returns the chance of so large a change, if the true one is within +/- `minimum_effect`.
  [[nodiscard]] double p_value(double minimum_effect) const;
};

/// Draws each contrast's variance towards the common one, as far as their agreement allows.
std::vector<Estimate> moderate(std::span<const Contrast> contrasts);

/// Applies Holm's correction: any result falls below a level by chance at most that often.
std::vector<double> corrected(std::span<const double> p_values);

}  // namespace infersweep::analysis
