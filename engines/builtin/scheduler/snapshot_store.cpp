#include "scheduler/snapshot_store.hpp"

namespace infersweep::scheduler {

using executor::CacheMove;

SnapshotStore::SnapshotStore(const executor::Limits& limits, std::vector<CacheMove>& moves)
    : moves_(moves),
      device_{FreeList(limits.snapshots), limits.slots() - limits.snapshots},
      host_{FreeList(limits.host_snapshots)} {}

bool SnapshotStore::Tier::has_room_for(const Worth& worth) const {
  return slots.available() > 0 ||
         (!ranking.empty() && (worth.is_likely || ranking.begin()->first <= age + worth.value));
}

bool SnapshotStore::has_on_device(Prefix prefix) const {
  const auto found = snapshots_.find(prefix);
  return found != snapshots_.end() && found->second.tier == &device_;
}

int SnapshotStore::claim(const Worth& worth) {
  // While the host would take a snapshot of this worth, making room on the device loses no better
  // one.
  if (!device_.has_room_for(worth) && (device_.ranking.empty() || !host_.has_room_for(worth))) {
    return model::no_slot;
  }
  if (device_.slots.available() == 0) {
    move_to_host(evict(device_));
  }
  return device_.first_slot + device_.slots.take();
}

Prefix SnapshotStore::evict(Tier& tier) {
  const auto [rank, prefix] = *tier.ranking.begin();
  tier.age = rank;
  leave(snapshots_.at(prefix));
  return prefix;
}

void SnapshotStore::move_to_host(Prefix prefix) {
  Snapshot& snapshot = snapshots_.at(prefix);
  if (!host_.has_room_for(snapshot.worth)) {
    snapshots_.erase(prefix);
    return;
  }
  if (host_.slots.available() == 0) {
    snapshots_.erase(evict(host_));
  }
  const int host_slot = host_.slots.take();
  moves_.push_back({CacheMove::Kind::state_to_host, snapshot.slot, host_slot});
  snapshot.tier = &host_;
  snapshot.slot = host_slot;
  enter(prefix, snapshot);
}

void SnapshotStore::keep(Prefix prefix, int slot, const Worth& worth) {
  const auto [entry, is_new] = snapshots_.try_emplace(prefix, Snapshot{&device_, slot, worth});
  Snapshot& snapshot = entry->second;
  if (!is_new) {
    leave(snapshot);
    snapshot = {&device_, slot, worth.value > snapshot.worth.value ? worth : snapshot.worth,
                snapshot.uses};
  }
  enter(prefix, snapshot);
}

int SnapshotStore::resume(Prefix prefix, int position, int state_slot) {
  Snapshot& snapshot = snapshots_.at(prefix);
  revalue(prefix, snapshot, resumed_worth(snapshot.worth, position, ++snapshot.uses));
  if (snapshot.tier == &device_) {
    return snapshot.slot;
  }
  moves_.push_back({CacheMove::Kind::state_to_device, state_slot, snapshot.slot});
  return model::no_slot;
}

void SnapshotStore::pass(Prefix prefix) {
  if (const auto found = snapshots_.find(prefix); found != snapshots_.end()) {
    Snapshot& snapshot = found->second;
    // A prefix that several conversations share keeps its value while any of them goes on.
    revalue(prefix, snapshot, snapshot.uses > 1 ? snapshot.worth : passed_worth(snapshot.worth));
  }
}

void SnapshotStore::forget(Prefix prefix) {
  if (const auto entry = snapshots_.extract(prefix)) {
    leave(entry.mapped());
  }
}

void SnapshotStore::enter(Prefix prefix, Snapshot& snapshot) {
  snapshot.rank = snapshot.tier->ranking.emplace(snapshot.tier->age + snapshot.worth.value, prefix);
}

void SnapshotStore::leave(const Snapshot& snapshot) {
  snapshot.tier->ranking.erase(snapshot.rank);
  snapshot.tier->slots.give_back(snapshot.slot - snapshot.tier->first_slot);
}

void SnapshotStore::revalue(Prefix prefix, Snapshot& snapshot, const Worth& worth) {
  snapshot.tier->ranking.erase(snapshot.rank);
  snapshot.worth = worth;
  enter(prefix, snapshot);
}

}  // namespace infersweep::scheduler
