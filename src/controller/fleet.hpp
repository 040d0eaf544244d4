#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "planning/job_plan.hpp"
#include "planning/policy.hpp"
#include "planning/task.hpp"
#include "runners/runner.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

/// The runners that a sweep uses, and its tasks as they will run there.
class Fleet {
 public:
  /// Allocates nothing. Throws, naming each cause, if some task can never be placed. A task that
  /// cannot run as written is refused too if the sweep has a remote runner or is to fail fast.
  Fleet(runners::Site site, const std::vector<Task>& tasks, const Policy& policy,
        runners::MakeRunner make_runner = runners::make_runner);

  [[nodiscard]] const runners::Site& site() const { return site_; }
  [[nodiscard]] const runners::Runner& runner_for(const JobPlan& plan) const;

  /// Returns how many launches each pool may have at a time.
  [[nodiscard]] const std::map<std::string, int>& lanes() const { return lanes_; }

  /// Returns how many launches this machine may have at a time.
  [[nodiscard]] int side_by_side() const { return policy_.parallel.value_or(1); }

  [[nodiscard]] bool has_remote_runner() const { return has_remote_runner_; }

  /// Returns an item for each task, in order.
  std::vector<WorkItem>& items() { return items_; }

  /// Adds an item like `task` but for its concurrency. It lasts as long as the fleet.
  WorkItem& add_point(const Task& task, int concurrency);

  WorkItem& add_job(const Task& task, Job added);

 private:
  WorkItem examine(const Task& task);
  runners::Runner& runner_of(const std::string& label, const runners::Settings& settings);
  void enlist(WorkItem& item, const Task& task);

  runners::Site site_;
  Policy policy_;
  runners::MakeRunner make_runner_;
  bool has_remote_runner_ = false;

  /// Sweeps that are later imported under one name must not seem to retry each other's jobs.
  unsigned sweep_id_;
  int enlisted_ = 0;
  std::map<std::string, std::unique_ptr<runners::Runner>> runners_;  ///< The keys are labels.
  std::map<std::string, std::string> unusable_;                      ///< It has each label's cause.
  std::map<std::string, int> lanes_;
  std::vector<WorkItem> items_;
  std::deque<Job> added_jobs_;
  std::deque<WorkItem> added_items_;
};

}  // namespace infersweep::sweep
