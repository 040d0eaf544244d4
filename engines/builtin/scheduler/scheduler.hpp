#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "executor/executor.hpp"
#include "scheduler/page_pool.hpp"

namespace infersweep::scheduler {

using executor::Limits;

struct Sequence {
  std::uint64_t id = 0;
  std::vector<std::int32_t> tokens;  ///< These are the prompt, then what has been generated.
  int cached = 0;                    ///< This many of them are in `pages`.
  std::vector<std::int32_t> drafts;  ///< These draft tokens may follow `tokens`.

  /// Another worker fills its pages. Until then it takes no steps, and keeps them.
  bool awaits_cache = false;

  // The scheduler manages these.
  std::vector<std::int32_t> pages;
  int state_slot = 0;  ///< It lies in a ring that is the sequence's own while it runs.
  int reused = 0;      ///< This many tokens were found cached when it was last admitted.
  int listed_pages = 0;
  PagePool::Prefix prefix = 0;  ///< It reaches to the end of the listed pages.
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

  /// The sequence must stay where it is until removed, and never outgrow the whole cache.
  void add(Sequence& sequence);

  /// Frees its pages, whether it has finished or not.
  void remove(Sequence& sequence);

  /// Plans a step. It is empty only when all is done or waits for other workers.
  std::span<const Slice> schedule();

  /// Notes that a slice has run. The caller still has to add its accepted draft tokens to `tokens`
  /// and `cached`.
  void commit(const Slice& slice, int accepted_drafts = 0);

  [[nodiscard]] int running() const { return static_cast<int>(running_.size()); }
  [[nodiscard]] int waiting() const { return static_cast<int>(waiting_.size()); }
  [[nodiscard]] int free_pages() const { return pages_.available(); }
  [[nodiscard]] std::uint64_t preemptions() const { return preemptions_; }
  [[nodiscard]] std::uint64_t reused_tokens() const { return reused_tokens_; }

 private:
  [[nodiscard]] int first_snapshot_slot() const { return limits_.max_sequences * limits_.ring(); }

  /// Returns the tokens that it takes of `budget`.
  int take(Sequence& sequence, int budget);
  void end_at_snapshot(Slice& slice);
  bool admit_next(int& budget);
  bool reserve_pages(Sequence& sequence);
  void release_pages(Sequence& sequence);
  void preempt_youngest();

  Limits limits_;
  PagePool pages_;
  std::vector<int> free_rings_;     ///< It is a stack, so that few slots are ever touched.
  std::vector<Sequence*> running_;  ///< The oldest comes first.
  std::deque<Sequence*> waiting_;   ///< The oldest comes first.
  std::vector<Slice> step_;
  std::uint64_t preemptions_ = 0;
  std::uint64_t reused_tokens_ = 0;
};

}  // namespace infersweep::scheduler
