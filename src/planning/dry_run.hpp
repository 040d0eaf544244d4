#pragma once

// What a sweep would do, for people and for programs.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "matrix/expand.hpp"
#include "planning/job_plan.hpp"
#include "planning/task.hpp"

namespace infersweep::sweep {

struct DryRunJob {
  enum class Kind { tuned, untuned, script, refused };

  const Job* job = nullptr;
  Kind kind = Kind::refused;
  std::string reason;  ///< Why it is refused.

  /// Null if it has none. A point may have a plan and still be refused.
  std::shared_ptr<const JobPlan> plan;

  int launch = 0;               ///< From 1, and equal for points on one server. 0 if it is refused.
  int search_ceiling = 0;       ///< The highest concurrency that a search from here may try, or 0.
  bool is_unsupported = false;  ///< Its row is of a kind that no sweep can run.
};

const char* name_of(DryRunJob::Kind kind);

/// The points of a sweep, which are planned one at a time since there may be very many.
struct DryRun {
  const std::vector<Task>& tasks;
  const std::vector<matrix::UnsupportedJob>& unsupported;
  const runners::Site& site;
  bool fresh_server = false;

  /// In the order of the matrix's rows.
  void for_each_job(const std::function<void(const DryRunJob&)>& visit) const;
};

}  // namespace infersweep::sweep
