#include "scheduler/scheduler.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "kernels/layer_views.hpp"

namespace infersweep::scheduler {
namespace {

/// A prompt is compared with this many of those that wait behind it.
constexpr std::size_t compared_followers = 8;

/// Returns how many of the follower's tokens could come from the leader's pages.
int shared_tokens(const Sequence& leader, const Sequence& follower, int page_tokens) {
  const auto usable = std::span(follower.tokens).first(follower.tokens.size() - 1);
  const auto count = std::ranges::mismatch(usable, leader.tokens).in1 - usable.begin();
  return static_cast<int>(count - count % page_tokens);
}

}  // namespace

Scheduler::Scheduler(const Limits& limits)
    : limits_(limits),
      snapshots_(limits, moves_),
      pages_(limits, snapshots_, moves_),
      free_rings_(limits.max_sequences) {}

void Scheduler::add(Sequence& sequence) {
  sequence.prompt_tokens = static_cast<int>(sequence.tokens.size());
  waiting_.push_back(&sequence);
}

void Scheduler::remove(Sequence& sequence) {
  pages_.release(sequence.pages, sequence.listed);
  sequence.pages.clear();
  sequence.listed.clear();
  sequence.drafts.clear();
  sequence.cached = 0;
  is_blocked_ = false;
  if (std::erase(running_, &sequence) == 0) {
    std::erase(waiting_, &sequence);
  } else {
    free_rings_.give_back(sequence.state_slot / limits_.ring());
  }
}

std::span<const Slice> Scheduler::schedule() {
  step_.clear();
  moves_.clear();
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
  while (budget > 0 && !waiting_.empty() && !is_blocked_ && running() < limits_.max_sequences) {
    if (!admit_next(budget)) {
      break;
    }
  }
  return step_;
}

/// A sequence that awaits its cache gets its state with it.
bool Scheduler::needs_snapshots(const Sequence& sequence) const {
  return limits_.snapshots > 0 && !sequence.awaits_cache;
}

Scheduler::Match Scheduler::match_for(const Sequence& sequence) const {
  if (sequence.is_scored) {
    return {};
  }
  Match match{.path = pages_.find(sequence.tokens)};
  const bool is_stateless = !needs_snapshots(sequence);
  for (const auto node : match.path) {
    match.branch += limits_.page_tokens;
    if (!node->is_on_host && (is_stateless || snapshots_.has_on_device(node->prefix))) {
      match.tokens = {.device = match.branch};
    } else if (is_stateless || snapshots_.has(node->prefix)) {
      match.tokens.host = match.branch - match.tokens.device;
    }
  }
  match.path.resize(match.tokens.all() / limits_.page_tokens);
  return match;
}

int Scheduler::cached_tokens_of(const Sequence& sequence) const {
  return match_for(sequence).tokens.all();
}

/// Returns whether a running sequence is about to cache more of this one's prefix than the `start`
/// tokens that are there, as happens when sub-agents or the choices of one request arrive together.
bool Scheduler::gains_by_waiting(const Sequence& sequence, int start) const {
  return std::ranges::any_of(step_, [&](const Slice& slice) {
    const Sequence& leader = *slice.sequence;
    const int end = leader.cached + slice.count;
    int next = 0;  // The leader's next usable prefix ends here.
    if (!needs_snapshots(sequence)) {
      next = start + limits_.page_tokens <= end ? start + limits_.page_tokens : 0;
    } else if (slice.save_slot != model::no_slot && end > start) {
      next = end;
    } else if (const auto stop =
                   std::ranges::upper_bound(leader.stops, start, {}, &SnapshotStop::position);
               stop != leader.stops.end()) {
      next = stop->position;
    }
    return next > leader.cached && next <= shared_tokens(leader, sequence, limits_.page_tokens);
  });
}

/// Pages for the whole prompt are reserved on admission, so a prefill is never begun in vain.
bool Scheduler::admit_next(int& budget) {
  Sequence& sequence = *waiting_.front();
  Match match = match_for(sequence);
  if (limits_.caches_prefixes != 0 && !sequence.is_scored &&
      gains_by_waiting(sequence, match.tokens.all())) {
    return false;
  }
  const int new_pages = pages_for(sequence) - static_cast<int>(match.path.size());
  if (new_pages + PagePool::cost_of(match.path) > pages_.available()) {
    is_blocked_ = true;
    return false;
  }
  sequence.listed = std::move(match.path);
  sequence.pages = pages_.hold(sequence.listed);
  reserve_pages(sequence);
  sequence.cached = match.tokens.all();
  sequence.reused = sequence.reused.value_or(match.tokens);
  sequence.state_slot = free_rings_.take() * limits_.ring();
  running_.push_back(&sequence);
  waiting_.pop_front();

  const int load_slot =
      needs_snapshots(sequence) ? resume_state(sequence, match.branch) : model::no_slot;
  budget -= take(sequence, sequence.awaits_cache ? 0 : budget);
  step_.back().load_slot = load_slot;
  return true;
}

int Scheduler::resume_state(Sequence& sequence, int branch) {
  sequence.last_snapshot = sequence.cached;
  std::vector<int> branches = {branch};
  for (std::size_t index = 0; index < std::min(waiting_.size(), compared_followers); ++index) {
    branches.push_back(shared_tokens(sequence, *waiting_[index], limits_.page_tokens));
  }
  sequence.stops =
      plan_stops(sequence.prompt_tokens, sequence.cached, std::move(branches), limits_.page_tokens);
  if (sequence.listed.empty()) {
    return model::no_slot;
  }
  for (const auto node : std::span(sequence.listed).first(sequence.listed.size() - 1)) {
    snapshots_.pass(node->prefix);
  }
  return snapshots_.resume(sequence.listed.back()->prefix, sequence.cached, sequence.state_slot);
}

int Scheduler::take(Sequence& sequence, int budget) {
  const int count = std::min(static_cast<int>(sequence.tokens.size()) - sequence.cached, budget);
  Slice& slice = step_.emplace_back(Slice{&sequence, count});
  slice.draft_tokens = std::min(static_cast<int>(sequence.drafts.size()), budget - count);
  if (needs_snapshots(sequence)) {
    end_at_snapshot(slice);
  }
  return slice.count + slice.draft_tokens;
}

/// Ends a slice at the sequence's next stop, or else at its last page's end if that costs no step,
/// and keeps the state there.
void Scheduler::end_at_snapshot(Slice& slice) {
  Sequence& sequence = *slice.sequence;
  const int end = sequence.cached + slice.count;
  while (!sequence.stops.empty() && sequence.stops.front().position <= end) {
    const SnapshotStop stop = sequence.stops.front();
    sequence.stops.erase(sequence.stops.begin());
    if (save_state(slice, stop.position, stop.worth)) {
      return;
    }
  }
  const int edge = end - end % limits_.page_tokens;
  if (edge > sequence.cached && (edge == end || !slice.reaches_end()) &&
      wants_spare_snapshot(edge, sequence.last_snapshot)) {
    save_state(slice, edge, spare_worth(edge, sequence.last_snapshot));
  }
}

bool Scheduler::save_state(Slice& slice, int position, const Worth& worth) {
  slice.save_slot = snapshots_.claim(worth);
  if (slice.save_slot == model::no_slot) {
    return false;
  }
  slice.count = position - slice.sequence->cached;
  slice.worth = worth;
  slice.sequence->last_snapshot = position;
  return true;
}

void Scheduler::commit(const Slice& slice, int accepted_drafts) {
  Sequence& sequence = *slice.sequence;
  sequence.cached += slice.count;
  sequence.drafts.clear();
  sequence.state_slot = kernels::later_slot(sequence.state_slot, accepted_drafts, limits_.ring());
  list_pages(sequence);
  if (slice.save_slot != model::no_slot) {
    snapshots_.keep(sequence.listed.back()->prefix, slice.save_slot, slice.worth);
  }
}

void Scheduler::fill(Sequence& sequence) {
  sequence.awaits_cache = false;
  sequence.cached = sequence.prompt_tokens;
  list_pages(sequence);
}

void Scheduler::list_pages(Sequence& sequence) {
  if (limits_.caches_prefixes == 0) {
    return;
  }
  const int size = limits_.page_tokens;
  for (auto page = static_cast<int>(sequence.listed.size()); page < sequence.cached / size;
       ++page) {
    sequence.pages[page] = pages_.list(sequence.listed, sequence.pages[page],
                                       std::span(sequence.tokens).subspan(page * size, size));
  }
  is_blocked_ = is_blocked_ && sequence.cached != sequence.prompt_tokens;
}

int Scheduler::pages_for(const Sequence& sequence) const {
  return divide_up(static_cast<int>(sequence.tokens.size()) + limits_.lookahead,
                   limits_.page_tokens);
}

bool Scheduler::reserve_pages(Sequence& sequence) {
  const int needed = pages_for(sequence);
  if (needed > std::ssize(sequence.pages) + pages_.available()) {
    return false;
  }
  while (std::ssize(sequence.pages) < needed) {
    sequence.pages.push_back(pages_.take());
  }
  return true;
}

std::uint64_t Scheduler::used_host_bytes() const {
  return limits_.bytes_of(pages_.used_host_pages(), snapshots_.used_host_slots());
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
