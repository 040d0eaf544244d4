#pragma once

#include "scheduler/generation.hpp"
#include "scheduler/scheduler.hpp"

namespace infersweep::scheduler {

/// One prompt's cache on its way out of a worker, or into one.
class Handover {
 public:
  /// The receiver already has the first `known_pages`. `start` is in monotonic seconds.
  Handover(executor::Executor& executor, const Sequence& sequence, int group, int known_pages,
           double start);

  /// Sends what the sequence has completed since the last call, so that most pages travel while
  /// later ones are computed.
  void send(const std::function<void(const TokenEvent&)>& on_event);

  /// Throws an Error unless this is the part that is due.
  void receive(const CachePart& part);

  [[nodiscard]] bool is_complete() const { return done_pages_ == pages_ && !owes_state_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// Returns the seconds since the start, without the time within send().
  [[nodiscard]] double other_seconds() const;

 private:
  /// Moves past the next `pages` pages, or the state if that is 0, and returns their region.
  executor::CacheRegion advance(int pages);

  executor::Executor& executor_;
  const Sequence& sequence_;
  int group_;
  int length_;
  int pages_;
  int done_pages_;
  bool owes_state_;
  std::uint64_t bytes_ = 0;
  double start_;
};

}  // namespace infersweep::scheduler
