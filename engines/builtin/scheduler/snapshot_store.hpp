#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "executor/executor.hpp"
#include "scheduler/free_list.hpp"
#include "scheduler/snapshot_plan.hpp"

namespace infersweep::scheduler {

/// Stands for the tokens up to the end of a listed page. 0 is the empty prefix, and no number is
/// used twice.
using Prefix = std::uint64_t;

/// Keeps the recurrent state at the ends of some prefixes, in slots on the device and on the host.
///
/// Each tier evicts by GreedyDual: a snapshot's rank is its value plus the rank of the last one
/// evicted before its latest use. So valuable snapshots outlast others, but not for ever.
class SnapshotStore {
 public:
  /// The store appends the copies that it needs to `moves`, which must outlive it.
  SnapshotStore(const executor::Limits& limits, std::vector<executor::CacheMove>& moves);

  [[nodiscard]] bool has(Prefix prefix) const { return snapshots_.contains(prefix); }
  [[nodiscard]] bool has_on_device(Prefix prefix) const;
  [[nodiscard]] int used_host_slots() const { return host_.slots.used(); }

  /// Returns a slot on the device to save a state to, which the caller must then keep(). Returns
  /// model::no_slot if every snapshot in both tiers is worth more.
  int claim(const Worth& worth);
  void keep(Prefix prefix, int slot, const Worth& worth);

  /// Returns the slot to load the prefix's state from. If the state is on the host, a move takes it
  /// to `state_slot`, and the result is model::no_slot.
  int resume(Prefix prefix, int position, int state_slot);

  // These two ignore a prefix that has no snapshot.

  /// Notes that a request has resumed from a later snapshot.
  void pass(Prefix prefix);
  void forget(Prefix prefix);

 private:
  using Ranking = std::multimap<std::int64_t, Prefix>;

  struct Tier {
    FreeList slots;
    int first_slot = 0;
    Ranking ranking;  ///< It lacks the slots that are claimed but not yet kept.
    std::int64_t age = 0;

    [[nodiscard]] bool has_room_for(const Worth& worth) const;
  };

  struct Snapshot {
    Tier* tier;
    int slot;
    Worth worth;
    int uses = 0;
    Ranking::iterator rank;
  };

  /// Takes the lowest snapshot out of a tier and frees its slot. The caller moves it or erases it.
  Prefix evict(Tier& tier);
  void move_to_host(Prefix prefix);
  static void enter(Prefix prefix, Snapshot& snapshot);
  static void leave(const Snapshot& snapshot);
  static void revalue(Prefix prefix, Snapshot& snapshot, const Worth& worth);

  std::vector<executor::CacheMove>& moves_;
  Tier device_;
  Tier host_;
  std::unordered_map<Prefix, Snapshot> snapshots_;
};

}  // namespace infersweep::scheduler
