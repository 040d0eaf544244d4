#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/status_line.hpp"
#include "matrix/job.hpp"

namespace infersweep::sweep {

/// A guess at how long a job takes, in arbitrary units. It only spreads the time left over
/// the jobs; the scale comes from the clock.
double relative_cost(const matrix::Job& job);

/// Tells the user, on standard error, where a sweep stands and how long it has to go.
class Progress {
 public:
  /// One cost for each job, in order.
  explicit Progress(std::vector<double> costs);

  void begin_job(std::string title);

  /// `fraction` is of the current job's cost.
  void show(std::string_view activity, double fraction = 0);

  /// A job that was not `measured` says nothing about the speed of the others.
  void end_job(std::string_view summary, bool measured);

  void print(std::string_view line) { line_.print(line); }

 private:
  [[nodiscard]] std::string position() const;

  /// ", about 3m05s left", or "" while too little has been seen.
  [[nodiscard]] std::string time_left(double fraction) const;

  StatusLine line_;
  std::vector<double> costs_;
  std::size_t index_ = 0;
  std::string title_;
  double job_start_ = 0;
  double cost_left_ = 0;  ///< With the whole of the current job.
  double measured_cost_ = 0;
  double measured_seconds_ = 0;
};

}  // namespace infersweep::sweep
