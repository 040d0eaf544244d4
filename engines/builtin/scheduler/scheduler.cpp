#include "scheduler/scheduler.hpp"

#include <algorithm>
#include <numeric>

#include "core/numbers.hpp"
#include "kernels/layer_views.hpp"

namespace infersweep::scheduler {

Scheduler::Scheduler(const Limits& limits)
    : limits_(limits),
      pages_(limits.pages, limits.page_tokens, limits.snapshots),
      free_rings_(limits.max_sequences) {
  std::iota(free_rings_.rbegin(), free_rings_.rend(), 0);
}

void Scheduler::add(Sequence& sequence) {
  waiting_.push_back(&sequence);
}

void Scheduler::remove(Sequence& sequence) {
  release_pages(sequence);
  if (std::erase(running_, &sequence) == 0) {
    std::erase(waiting_, &sequence);
  } else {
    free_rings_.push_back(sequence.state_slot / limits_.ring());
  }
}

std::span<const Slice> Scheduler::schedule() {
  step_.clear();
  int budget = limits_.max_step_tokens;
  for (std::size_t next = 0; next < running_.size() && budget > 0;) {
    if (running_[next]->awaits_cache) {
      ++next;
    } else if (reserve_pages(*running_[next])) {
      budget -= take(*running_[next++], budget);
    } else {
      preempt_youngest();
    }
  }
  while (budget > 0 && !waiting_.empty() && running() < limits_.max_sequences) {
    if (!admit_next(budget)) {
      break;
    }
  }
  return step_;
}

/// Pages for the whole prompt are reserved on admission, so a prefill is never begun in vain.
bool Scheduler::admit_next(int& budget) {
  Sequence& sequence = *waiting_.front();
  PagePool::Match match;
  if (limits_.caches_prefixes != 0 && !sequence.awaits_cache) {
    match = pages_.hold_prefix(sequence.tokens);
  }
  sequence.pages = match.pages;
  if (!reserve_pages(sequence)) {
    release_pages(sequence);
    return false;
  }
  sequence.listed_pages = static_cast<int>(match.pages.size());
  sequence.prefix = match.prefix;
  sequence.cached = sequence.listed_pages * limits_.page_tokens;
  sequence.reused = sequence.cached;
  reused_tokens_ += sequence.reused;
  sequence.state_slot = free_rings_.back() * limits_.ring();
  free_rings_.pop_back();
  running_.push_back(&sequence);
  waiting_.pop_front();

  budget -= take(sequence, sequence.awaits_cache ? 0 : budget);
  if (match.snapshot != PagePool::no_snapshot) {
    step_.back().load_slot = first_snapshot_slot() + match.snapshot;
  }
  return true;
}

int Scheduler::take(Sequence& sequence, int budget) {
  const int count = std::min(static_cast<int>(sequence.tokens.size()) - sequence.cached, budget);
  Slice& slice = step_.emplace_back(Slice{&sequence, count});
  slice.draft_tokens = std::min(static_cast<int>(sequence.drafts.size()), budget - count);
  if (limits_.snapshots > 0) {
    end_at_snapshot(slice);
  }
  return slice.count + slice.draft_tokens;
}

/// Ends a chunk of a prompt with a page, if it fills one, and keeps the state there.
void Scheduler::end_at_snapshot(Slice& slice) {
  const Sequence& sequence = *slice.sequence;
  const int end =
      std::min(sequence.cached + slice.count, static_cast<int>(sequence.tokens.size()) - 1);
  if (const int edge = end - end % limits_.page_tokens; edge > sequence.cached) {
    slice.count = edge - sequence.cached;
    slice.save_slot = first_snapshot_slot() + pages_.claim_snapshot();
  }
}

void Scheduler::commit(const Slice& slice, int accepted_drafts) {
  Sequence& sequence = *slice.sequence;
  sequence.cached += slice.count;
  sequence.drafts.clear();
  sequence.state_slot = kernels::later_slot(sequence.state_slot, accepted_drafts, limits_.ring());

  const int size = limits_.page_tokens;
  while (limits_.caches_prefixes != 0 && (sequence.listed_pages + 1) * size <= sequence.cached) {
    const int page = sequence.listed_pages++;
    const bool has_state =
        slice.save_slot != model::no_slot && (page + 1) * size == sequence.cached;
    sequence.prefix =
        pages_.list(sequence.pages[page], sequence.prefix,
                    std::span(sequence.tokens).subspan(page * size, size),
                    has_state ? slice.save_slot - first_snapshot_slot() : PagePool::no_snapshot);
  }
}

bool Scheduler::reserve_pages(Sequence& sequence) {
  const auto needed =
      divide_up<std::size_t>(sequence.tokens.size() + limits_.lookahead, limits_.page_tokens);
  if (needed > sequence.pages.size() + pages_.available()) {
    return false;
  }
  while (sequence.pages.size() < needed) {
    sequence.pages.push_back(pages_.take());
  }
  return true;
}

void Scheduler::release_pages(Sequence& sequence) {
  pages_.release(sequence.pages);
  sequence.pages.clear();
  sequence.drafts.clear();
  sequence.cached = 0;
}

void Scheduler::preempt_youngest() {
  Sequence& youngest =
      **std::find_if(running_.rbegin(), running_.rend(),
                     [](const Sequence* sequence) { return !sequence->awaits_cache; });
  remove(youngest);
  waiting_.push_front(&youngest);
  ++preemptions_;
}

}  // namespace infersweep::scheduler
