#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "executor/executor.hpp"
#include "scheduler/page_pool.hpp"

namespace infersweep::scheduler {

using executor::Limits;

/// The tokens of a prompt that were found in the prefix cache.
struct CachedTokens {
  int device = 0;
  int host = 0;  ///< These would have been computed again, but for the host tier.

  [[nodiscard]] int all() const { return device + host; }
};

struct Sequence {
  std::uint64_t id = 0;
  std::vector<std::int32_t> tokens;  ///< These are the prompt, then what has been generated.
  int cached = 0;                    ///< This many of them are in `pages`.
  std::vector<std::int32_t> drafts;  ///< These draft tokens may follow `tokens`.

  /// Another worker fills its pages. Until then it takes no steps, and keeps them.
  bool awaits_cache = false;

  /// Every token must pass through the model, so it takes nothing from the prefix cache.
  bool is_scored = false;

  // The scheduler manages these.
  std::vector<std::int32_t> pages;
  int state_slot = 0;  ///< It lies in a ring that is the sequence's own while it runs.
  int prompt_tokens = 0;
  PagePool::Path listed;  ///< These are the first of its pages.

  /// It is set when the sequence is first admitted, so it leaves out what a preemption loses or
  /// finds.
  std::optional<CachedTokens> reused;

  std::vector<SnapshotStop> stops;  ///< These are still to come.
  int last_snapshot = 0;            ///< This is a position.
};

/// The next `count` uncached tokens of a sequence, and then some of its drafts. A sequence that
/// awaits its cache gets one slice of no tokens, when it is admitted.
struct Slice {
  Sequence* sequence;
  int count;
  int draft_tokens = 0;

  // These mean the same as in model::StepItem.
  int load_slot = model::no_slot;
  int save_slot = model::no_slot;
  Worth worth;  ///< It is that of the state in `save_slot`.

  /// Returns whether the step will have seen all of the sequence, and so can extend it.
  [[nodiscard]] bool reaches_end() const {
    return sequence->cached + count == std::ssize(sequence->tokens);
  }
};

/// Continuous batching for one group of ranks, first come first served. It deals in tokens, pages
/// and slots, never in tensors.
///
/// A step has a budget of tokens. Running sequences draw on it first, oldest first, and a prompt
/// longer than what is left is taken in chunks. When pages run out the youngest sequence is
/// preempted: it gives up its pages, and is recomputed when it is admitted again.
class Scheduler {
 public:
  explicit Scheduler(const Limits& limits);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// The sequence must stay where it is until removed, and never outgrow the whole cache.
  void add(Sequence& sequence);

  /// Frees its pages, whether it has finished or not.
  void remove(Sequence& sequence);

  /// Plans a step. It is empty only when all is done or waits for other workers.
  std::span<const Slice> schedule();

  /// Returns the copies that the last schedule() needs. They must be made, in order, before
  /// anything else touches the cache.
  [[nodiscard]] std::span<const executor::CacheMove> moves() const { return moves_; }

  /// Notes that a slice has run. The caller still has to add its accepted draft tokens to `tokens`
  /// and `cached`.
  void commit(const Slice& slice, int accepted_drafts = 0);

  /// Notes that another worker has filled all the pages of a sequence that awaited them.
  void fill(Sequence& sequence);

  /// Returns how many of a sequence's tokens it could reuse if it were admitted now.
  [[nodiscard]] int cached_tokens_of(const Sequence& sequence) const;

  [[nodiscard]] int running() const { return static_cast<int>(running_.size()); }
  [[nodiscard]] int waiting() const { return static_cast<int>(waiting_.size()); }
  [[nodiscard]] int free_pages() const { return pages_.available(); }
  [[nodiscard]] std::uint64_t preemptions() const { return preemptions_; }
  [[nodiscard]] std::uint64_t used_host_bytes() const;

 private:
  /// What the cache has of a sequence.
  struct Match {
    PagePool::Path path;  ///< The sequence can start after these pages.
    CachedTokens tokens;
    int branch = 0;  ///< This many tokens are listed, although their state may be gone.
  };

  [[nodiscard]] Match match_for(const Sequence& sequence) const;
  [[nodiscard]] bool needs_snapshots(const Sequence& sequence) const;
  [[nodiscard]] bool gains_by_waiting(const Sequence& sequence, int start) const;
  [[nodiscard]] int pages_for(const Sequence& sequence) const;
  bool admit_next(int& budget);

  /// Returns the slot that the sequence's state is to be loaded from, or model::no_slot.
  int resume_state(Sequence& sequence, int branch);

  /// Returns the tokens that it takes of `budget`.
  int take(Sequence& sequence, int budget);
  void end_at_snapshot(Slice& slice);
  bool save_state(Slice& slice, int position, const Worth& worth);
  void list_pages(Sequence& sequence);
  bool reserve_pages(Sequence& sequence);
  void preempt_youngest();

  Limits limits_;
  std::vector<executor::CacheMove> moves_;
  SnapshotStore snapshots_;
  PagePool pages_;
  FreeList free_rings_;
  std::vector<Sequence*> running_;  ///< The oldest comes first.
  std::deque<Sequence*> waiting_;   ///< The oldest comes first.
  std::vector<Slice> step_;
  std::uint64_t preemptions_ = 0;

  /// The oldest waiting sequence did not fit. Its prefix may be long, so it is not looked up again
  /// until some sequence leaves or finishes its prompt.
  bool is_blocked_ = false;
};

}  // namespace infersweep::scheduler
