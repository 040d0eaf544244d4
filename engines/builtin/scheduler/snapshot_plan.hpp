#pragma once

// Recurrent state cannot be cut short, so a prefix can be reused only up to a snapshot of the
// state. These functions say where snapshots are taken, and what each is worth. Positions count the
// tokens that a state has seen, and are multiples of the page size.

#include <cstdint>
#include <vector>

namespace infersweep::scheduler {

/// How much a snapshot is expected to save, in tokens times a weight for the chance of its use.
struct Worth {
  std::int64_t value = 0;
  std::int64_t least = 0;  ///< The value falls to this as its conversation moves on.
  bool is_likely = false;  ///< Some request is expected here, so it gets a slot at any cost.
};

/// A position at which a chunk of a prompt must end, so that the state can be kept.
struct SnapshotStop {
  int position = 0;
  Worth worth;
};

/// Plans a prompt's stops, in ascending order. Its prefill starts at `start`, and other prompts
/// part from it at `branches`.
std::vector<SnapshotStop> plan_stops(int prompt_tokens, int start, std::vector<int> branches,
                                     int page_tokens);

/// Returns whether a chunk that can end at `position` should keep the state there, in case some
/// request forks nearby. The sequence's last snapshot is at `previous`.
bool wants_spare_snapshot(int position, int previous);
Worth spare_worth(int position, int previous);

/// Returns what a snapshot is worth once it has been resumed from `uses` times.
Worth resumed_worth(Worth worth, int position, int uses);

/// Returns what a snapshot is worth once a request has resumed from a later one.
Worth passed_worth(Worth worth);

}  // namespace infersweep::scheduler
