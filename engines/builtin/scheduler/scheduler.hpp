#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

namespace infersweep::scheduler {

struct Limits {
  int max_sequences = 0;
  int max_step_tokens = 0;
  int page_tokens = 0;
  int pages = 0;
};

struct Sequence {
  std::uint64_t id = 0;
  std::vector<std::int32_t> tokens;  ///< The prompt, then what has been generated.
  int cached = 0;                    ///< This many of them are in `pages`.

  // Managed by the scheduler.
  std::vector<std::int32_t> pages;
  int state_slot = 0;  ///< Its own while it runs.
};

/// The next `count` uncached tokens of a sequence.
struct Slice {
  Sequence* sequence;
  int count;

  /// Whether the step will have seen all of the sequence, and so can extend it.
  [[nodiscard]] bool reaches_end() const {
    return sequence->cached + count == std::ssize(sequence->tokens);
  }
};

/// Continuous batching, first come first served. It deals in tokens, pages and slots, never in
/// tensors.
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

  /// Plans a step, which is empty only when idle. The caller runs it and advances `cached`.
  std::span<const Slice> schedule();

  [[nodiscard]] int running() const { return static_cast<int>(running_.size()); }
  [[nodiscard]] int waiting() const { return static_cast<int>(waiting_.size()); }
  [[nodiscard]] int free_pages() const { return static_cast<int>(free_pages_.size()); }
  [[nodiscard]] std::uint64_t preemptions() const { return preemptions_; }

 private:
  bool reserve_pages(Sequence& sequence);
  void release_pages(Sequence& sequence);
  void preempt_youngest();

  Limits limits_;
  std::vector<std::int32_t> free_pages_;  ///< A stack, so that few pages are ever touched.
  std::vector<int> free_slots_;           ///< Likewise.
  std::vector<Sequence*> running_;        ///< Oldest first.
  std::deque<Sequence*> waiting_;         ///< Oldest first, and all younger than those running.
  std::vector<Slice> step_;
  std::uint64_t preemptions_ = 0;
};

}  // namespace infersweep::scheduler
