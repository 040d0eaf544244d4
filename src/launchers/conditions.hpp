#pragma once

// Finds a short condition that tells some of a script's points from the others.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include <boost/dynamic_bitset.hpp>

#include "launchers/point.hpp"

namespace infersweep::launchers {

/// It has a bit for each of a script's points.
using PointSet = boost::dynamic_bitset<>;

struct FoundCondition {
  std::string expression;  ///< It is empty if the condition always holds.
  double cost = 0;         ///< It is about the number of tests in it.
};

class ConditionFinder {
 public:
  explicit ConditionFinder(std::span<const Point> points);

  /// Returns a condition that holds for all of `wanted` and for none of `unwanted`. The probes
  /// among them only choose between conditions that are right for the other points.
  [[nodiscard]] FoundCondition find(const PointSet& wanted, const PointSet& unwanted) const;

 private:
  struct Test {
    std::string text;
    PointSet holds;
    double cost = 0;
  };

  struct Search;

  void add_test(const std::string& text, double cost,
                const std::function<bool(const Point&)>& holds);
  void add_tests_of(const std::string& fact, double cost);

  /// Adds the tests that part `number` from `previous`, the next lower value, or -1 for none.
  void add_bounds(const std::string& fact, std::int64_t previous, std::int64_t number, double cost);

  [[nodiscard]] Test concurrency_test(const PointSet& wanted, const PointSet& unwanted) const;
  void extend(Search& search, const Test& so_far, std::size_t next, int tests_left) const;
  [[nodiscard]] Test clause_for(const PointSet& wanted, const PointSet& unwanted) const;

  std::span<const Point> points_;
  PointSet real_;
  std::vector<Test> tests_;
};

}  // namespace infersweep::launchers
