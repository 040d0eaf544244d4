#pragma once

#include <list>
#include <vector>

namespace infersweep::model {

/// Which of some numbered things lies in which slot. The one that was used longest ago gives way.
class SlotCache {
 public:
  static constexpr int nowhere = -1;

  SlotCache(int things, int slots) : slots_(things, nowhere), owners_(slots, nowhere) {
    for (int slot = 0; slot < slots; ++slot) {
      places_.push_back(by_age_.insert(by_age_.end(), slot));
    }
  }

  [[nodiscard]] int slot_of(int thing) const { return slots_[thing]; }

  void touch(int slot) { by_age_.splice(by_age_.end(), by_age_, places_[slot]); }

  /// Gives the least recently used slot to a thing that has none, and returns it. With `nowhere`,
  /// the slot stays without an owner until give().
  int claim(int thing) {
    const int slot = by_age_.front();
    touch(slot);
    give(slot, thing);
    return slot;
  }

  /// Replaces the slot's owner.
  void give(int slot, int thing) {
    if (owners_[slot] != nowhere) {
      slots_[owners_[slot]] = nowhere;
    }
    owners_[slot] = thing;
    if (thing != nowhere) {
      slots_[thing] = slot;
    }
  }

  /// Empties the slot, and makes it the next to be claimed.
  void vacate(int slot) {
    give(slot, nowhere);
    by_age_.splice(by_age_.begin(), by_age_, places_[slot]);
  }

 private:
  std::vector<int> slots_;   ///< It is indexed by thing.
  std::vector<int> owners_;  ///< It is indexed by slot.
  std::list<int> by_age_;    ///< It lists the slots, the least recently used first.
  std::vector<std::list<int>::iterator> places_;
};

}  // namespace infersweep::model
