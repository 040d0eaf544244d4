#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "channel/messages.hpp"
#include "planning/task.hpp"
#include "terminal/status_line.hpp"

namespace infersweep::sweep {

/// Guesses a job's time in arbitrary units, to spread the time left. The clock gives the scale.
double relative_cost(const Job& job);

/// Tells the user, on standard error, where a sweep stands and how long it has to go.
class Progress {
 public:
  /// `lanes` items run at a time.
  Progress(const std::vector<WorkItem*>& items, int lanes);

  void add(const WorkItem& item);

  void show(const WorkItem& item, const Activity& activity);

  /// An item that was not `measured` says nothing about the speed of the others.
  void end(const WorkItem& item, std::string_view summary, double seconds, bool measured);

  void print(std::string_view line) { line_.print(line); }

 private:
  [[nodiscard]] std::string position() const;

  /// Returns ", about 3m05s left", or "" while too little has been seen. The arguments are what a
  /// running item has done so far.
  [[nodiscard]] std::string time_left(double cost_so_far, double seconds_so_far) const;

  StatusLine line_;
  std::size_t count_;
  std::size_t lanes_;
  std::size_t ended_ = 0;
  std::map<int, double> starts_;  ///< The keys are the numbers of the running items.
  double cost_left_ = 0;          ///< It includes the whole of the running items.
  double measured_cost_ = 0;
  double measured_seconds_ = 0;
};

}  // namespace infersweep::sweep
