#pragma once

// What a sweep would do, for people and for programs.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "matrix/expand.hpp"
#include "sweep/job_plan.hpp"
#include "sweep/task.hpp"

namespace infersweep::cli {

struct PlannedPoint {
  enum class Kind { tuned, untuned, script, refused };

  const matrix::Job* job = nullptr;
  Kind kind = Kind::refused;
  std::string reason;  ///< Why it is refused.

  /// Null if it has none. A point may have a plan and still be refused.
  std::shared_ptr<const sweep::JobPlan> plan;

  int launch = 0;               ///< From 1, and equal for points on one server. 0 if it is refused.
  int search_ceiling = 0;       ///< The highest concurrency that a search from here may try, or 0.
  bool is_unsupported = false;  ///< Its row is of a kind that no sweep can run.
};

const char* name_of(PlannedPoint::Kind kind);

/// The points of a sweep, which are planned one at a time since there may be very many.
struct DryRun {
  const std::vector<sweep::Task>& tasks;
  const std::vector<matrix::UnsupportedJob>& unsupported;
  const runners::Site& site;
  bool fresh_server = false;

  /// In the order of the matrix's rows.
  void for_each_point(const std::function<void(const PlannedPoint&)>& visit) const;
};

/// Returns the point's processes and load, or why it cannot run, with any secret hidden.
std::string describe_plan(const PlannedPoint& point);

/// Each job's processes and load, or why it cannot run; then `remarks`, how many launches the jobs
/// take, and how many points there are of each kind.
void print_plans(const DryRun& run, const std::string& remarks = "");

/// An array with an object for each point.
void print_plans_as_json(const DryRun& run);

}  // namespace infersweep::cli
