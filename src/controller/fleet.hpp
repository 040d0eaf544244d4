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
  /// cannot run as written is refused too if the sweep uses Slurm or is to fail fast.
  Fleet(runners::Site site, const std::vector<Task>& tasks, const Policy& policy);

  [[nodiscard]] const runners::Site& site() const { return site_; }
  [[nodiscard]] const runners::Runner& runner_for(const JobPlan& plan) const;

  /// How many launches each pool may have at a time. This machine is the pool "", and each Slurm
  /// entry of the site file is another.
  [[nodiscard]] const std::map<std::string, int>& lanes() const { return lanes_; }

  /// How many launches this machine may have at a time.
  [[nodiscard]] int side_by_side() const { return policy_.parallel.value_or(1); }

  [[nodiscard]] bool uses_slurm() const { return lanes_.size() > lanes_.count(""); }

  /// One for each task, in order.
  std::vector<Item>& items() { return items_; }

  /// A further item, like `task` but for its concurrency. It lasts as long as the fleet.
  Item& add_point(const Task& task, int concurrency);

  /// The same for another job.
  Item& add_job(const Task& task, Job added);

 private:
  Item examine(const Task& task);
  runners::Runner& make_runner(const std::string& label, const runners::Settings& settings);
  void enlist(Item& item, const Task& task);

  runners::Site site_;
  Policy policy_;

  /// Sweeps that are later imported under one name must not seem to retry each other's jobs.
  unsigned sweep_id_;
  int enlisted_ = 0;
  std::map<std::string, std::unique_ptr<runners::Runner>> runners_;  ///< By label.
  std::map<std::string, std::string> unusable_;                      ///< Why, by label.
  std::map<std::string, int> lanes_;
  std::vector<Item> items_;
  std::deque<Job> added_jobs_;
  std::deque<Item> added_items_;
};

}  // namespace infersweep::sweep
