#pragma once

// Finds the arithmetic by which a script gets a number from a point's values.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "launchers/point.hpp"

namespace infersweep::launchers {

/// A point's numbers that formulas use.
struct Sizes {
  std::int64_t conc = 0;
  std::int64_t tp = 0;
  std::int64_t ep = 0;
  std::int64_t isl = 0;
  std::int64_t osl = 0;
  std::int64_t dram = 0;
  std::int64_t pp = 0;
  std::int64_t dcp = 0;
  std::int64_t pcp = 0;

  static Sizes of(const Point& point);
};

struct Observation {
  Sizes sizes;
  std::int64_t value = 0;
  bool is_probe = false;
};

/// Its value is factor * term / divisor + isl + offset, rounded up to a step and then held within
/// two bounds. Each part is optional.
struct Formula {
  int term = -1;  ///< It is an index into the table of terms. Without one the formula is `offset`.
  std::int64_t factor = 1;
  bool adds_isl = false;
  std::int64_t offset = 0;
  std::int64_t divisor = 1;
  bool divides_by_tp = false;
  std::int64_t step = 1;
  std::optional<std::int64_t> lowest;
  std::optional<std::int64_t> highest;

  [[nodiscard]] bool is_constant() const { return term < 0; }
  [[nodiscard]] std::int64_t value_at(const Sizes& sizes) const;

  /// Returns it in the recipes' language.
  [[nodiscard]] std::string expression() const;
};

/// Returns the formula that gives every observation other than the probes, and the most probes. It
/// must explain more values than it has numbers to choose freely, since any two lie on a line.
std::optional<Formula> fit_formula(const std::vector<Observation>& observations);

}  // namespace infersweep::launchers
