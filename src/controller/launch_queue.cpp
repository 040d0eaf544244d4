#include "controller/launch_queue.hpp"

#include <algorithm>
#include <utility>

#include "controller/progress.hpp"

namespace infersweep::sweep {

LaunchQueue::LaunchQueue(const std::vector<WorkItem*>& items,
                         const std::vector<const WorkItem*>& out_of_memory, bool has_canary) {
  for (const WorkItem* item : out_of_memory) {
    note_out_of_memory(*item);
  }
  std::vector<WorkItem*> ordered = items;
  if (has_canary && !ordered.empty()) {
    const auto cheapest = std::ranges::min_element(ordered, {}, [&](const WorkItem* item) {
      return std::tuple(ceiling_over(*item).has_value(), !item->problem.empty(),
                        item->task.job->takes_eval(), relative_cost(*item->task.job));
    });
    std::rotate(ordered.begin(), cheapest, cheapest + 1);
    canary_ = ceiling_over(*ordered.front()) ? nullptr : ordered.front();
  }
  // Repeats never share, since what they are to show is how launches differ.
  std::map<std::pair<std::uint64_t, int>, std::size_t> places;
  for (WorkItem* item : ordered) {
    std::deque<LaunchItems>& queue = queues_[item->pool];
    std::size_t place = queue.size();
    if (item->server != 0) {
      place = places.try_emplace({item->server, item->task.repetition}, place).first->second;
    }
    queue.resize(std::max(queue.size(), place + 1));
    queue[place].push_back(item);
  }
}

bool LaunchQueue::has_more(const std::string& pool) const {
  return queues_.contains(pool) && !queues_.at(pool).empty();
}

std::optional<LaunchItems> LaunchQueue::take(const std::string& pool) {
  std::deque<LaunchItems>& queue = queues_[pool];
  if (queue.empty() || (canary_ != nullptr && queue.front().front() != canary_)) {
    return std::nullopt;
  }
  LaunchItems batch = std::move(queue.front());
  queue.pop_front();
  return batch;
}

void LaunchQueue::put_back(LaunchItems batch) {
  std::deque<LaunchItems>& queue = queues_[batch.front()->pool];
  queue.push_front(std::move(batch));
}

void LaunchQueue::note_success(const WorkItem& item) {
  canary_ = canary_ == &item ? nullptr : canary_;
}

void LaunchQueue::note_out_of_memory(const WorkItem& item) {
  const int concurrency = item.task.job->concurrency;
  int& ceiling = ceilings_.try_emplace(item.curve, concurrency).first->second;
  ceiling = std::min(ceiling, concurrency);
}

std::optional<int> LaunchQueue::ceiling_over(const WorkItem& item) const {
  const auto ceiling = ceilings_.find(item.curve);
  const bool is_over = ceiling != ceilings_.end() && item.task.job->concurrency >= ceiling->second;
  return is_over ? std::optional(ceiling->second) : std::nullopt;
}

}  // namespace infersweep::sweep
