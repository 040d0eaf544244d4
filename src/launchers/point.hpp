#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "launchers/launch.hpp"
#include "recipes/value.hpp"

namespace infersweep::launchers {

/// One run of a script.
struct Point {
  Job job;
  recipes::Variables facts;  ///< These are the job's values of the variables that tunings can test.

  /// No row asks for it. It shows which of several conditions or formulas the script really has.
  bool is_probe = false;
  std::size_t origin = 0;  ///< A probe or an eval comes from the script's point of this index.
  std::string varied;      ///< A probe differs from that in this variable alone.

  std::optional<Launch> launch;
  std::string failure;  ///< It says why there is no launch.

  /// Takes only what a workflow would tell the script of, and so leaves out overrides and loads.
  static Point of(const Job& job);

  [[nodiscard]] std::int64_t number(const std::string& fact) const { return facts.at(fact).number; }
  [[nodiscard]] std::string text(const std::string& fact) const;
};

/// Returns the variables in which one script's points can differ, with those first that make the
/// plainest conditions.
const Words& fact_names();

/// A script and its runs.
struct Script {
  std::string path;
  std::string engine;
  std::vector<Point> points;
  bool is_unwritable = false;  ///< No tuning could hold its launches, so all points are refused.
};

}  // namespace infersweep::launchers
