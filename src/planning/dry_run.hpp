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
  std::string reason;  ///< It says why the job is refused, or why an import left it untuned.

  /// It is null if the job has no plan. A job may have a plan and still be refused.
  std::shared_ptr<const JobPlan> plan;

  int launch = 0;               ///< It counts launches from 1, and is 0 if the job is refused.
  int search_ceiling = 0;       ///< A search from here may try up to this concurrency. It may be 0.
  bool is_unsupported = false;  ///< Its row is of a kind that no sweep can run.
};

const char* name_of(DryRunJob::Kind kind);

/// The jobs of a sweep, which are planned one at a time since there may be very many.
struct DryRun {
  const std::vector<Task>& tasks;
  const std::vector<matrix::UnsupportedJob>& unsupported;
  const runners::Site& site;
  bool fresh_server = false;

  /// Visits the jobs in the order of the matrix's rows.
  void for_each_job(const std::function<void(const DryRunJob&)>& visit) const;
};

}  // namespace infersweep::sweep
