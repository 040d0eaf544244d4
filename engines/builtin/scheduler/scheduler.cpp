#include "scheduler/scheduler.hpp"

#include <algorithm>
#include <numeric>

#include "base/numbers.hpp"

namespace infersweep::scheduler {

Scheduler::Scheduler(const Limits& limits)
    : limits_(limits), free_pages_(limits.pages), free_slots_(limits.max_sequences) {
  std::iota(free_slots_.rbegin(), free_slots_.rend(), 0);
  std::iota(free_pages_.rbegin(), free_pages_.rend(), 0);
}

void Scheduler::add(Sequence& sequence) {
  waiting_.push_back(&sequence);
}

void Scheduler::remove(Sequence& sequence) {
  release_pages(sequence);
  if (std::erase(running_, &sequence) == 0) {
    std::erase(waiting_, &sequence);
  } else {
    free_slots_.push_back(sequence.state_slot);
  }
}

std::span<const Slice> Scheduler::schedule() {
  step_.clear();
  int budget = limits_.max_step_tokens;
  const auto take = [&](Sequence& sequence) {
    const int count = std::min(static_cast<int>(sequence.tokens.size()) - sequence.cached, budget);
    step_.push_back({&sequence, count});
    budget -= count;
  };

  for (std::size_t next = 0; next < running_.size() && budget > 0;) {
    if (reserve_pages(*running_[next])) {
      take(*running_[next++]);
    } else {
      preempt_youngest();
    }
  }
  // Pages for the whole prompt are reserved on admission, so a prefill is never begun in vain.
  while (budget > 0 && !waiting_.empty() && running() < limits_.max_sequences &&
         reserve_pages(*waiting_.front())) {
    running_.push_back(waiting_.front());
    waiting_.pop_front();
    running_.back()->state_slot = free_slots_.back();
    free_slots_.pop_back();
    take(*running_.back());
  }
  return step_;
}

bool Scheduler::reserve_pages(Sequence& sequence) {
  const auto needed = divide_up<std::size_t>(sequence.tokens.size(), limits_.page_tokens);
  if (needed > sequence.pages.size() + free_pages_.size()) {
    return false;
  }
  while (sequence.pages.size() < needed) {
    sequence.pages.push_back(free_pages_.back());
    free_pages_.pop_back();
  }
  return true;
}

void Scheduler::release_pages(Sequence& sequence) {
  free_pages_.insert(free_pages_.end(), sequence.pages.rbegin(), sequence.pages.rend());
  sequence.pages.clear();
  sequence.cached = 0;
}

void Scheduler::preempt_youngest() {
  release_pages(*running_.back());
  free_slots_.push_back(running_.back()->state_slot);
  waiting_.push_front(running_.back());
  running_.pop_back();
  ++preemptions_;
}

}  // namespace infersweep::scheduler
