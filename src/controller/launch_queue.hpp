#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "planning/task.hpp"

namespace infersweep::sweep {

/// The items that one launch is to measure in turn. There is at least one.
using LaunchItems = std::vector<WorkItem*>;

/// What is still to be launched, and in what order. It starts nothing, and has no lock.
class LaunchQueue {
 public:
  /// The items must outlive it. With `has_canary` the cheapest goes first, and alone.
  LaunchQueue(const std::vector<WorkItem*>& items,
              const std::vector<const WorkItem*>& out_of_memory, bool has_canary);

  [[nodiscard]] bool has_more(const std::string& pool) const;

  /// Returns nothing if the pool has no more, or must wait for the canary.
  std::optional<LaunchItems> take(const std::string& pool);

  /// Puts the batch ahead of the others.
  void put_back(LaunchItems batch);

  /// Returns null if there is no canary, or once it has succeeded.
  [[nodiscard]] const WorkItem* canary() const { return canary_; }
  void note_success(const WorkItem& item);

  void note_out_of_memory(const WorkItem& item);

  /// Returns the concurrency at which its curve ran out of memory, if its own is no lower.
  [[nodiscard]] std::optional<int> ceiling_over(const WorkItem& item) const;

 private:
  std::map<std::string, std::deque<LaunchItems>> queues_;  ///< The keys are pools.
  std::map<std::uint64_t, int> ceilings_;                  ///< The keys are curves.
  const WorkItem* canary_ = nullptr;
};

}  // namespace infersweep::sweep
