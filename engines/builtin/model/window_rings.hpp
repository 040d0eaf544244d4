#pragma once

#include <vector>

#include "model/capacity.hpp"
#include "model/step_item.hpp"

namespace infersweep::model {

/// Returns Capacity::window_pages, given the capacity's length and size of page.
int window_ring_pages(const Config& config, const Capacity& capacity);

/// Numbers the pages of the layers with a window. A sequence's page p lies at p % window_pages in
/// its slot. A long chunk of a prompt would overwrite pages that its first tokens still read, so
/// its later pages are spare ones for the step, and the last of those are then copied to the ring.
class WindowRings {
 public:
  /// Both fields number window pages, from the start of the slots.
  struct Copy {
    int source;
    int target;
  };

  /// `capacity` must outlive it.
  WindowRings(const Config& config, const Capacity& capacity)
      : capacity_(capacity), window_(config.recent_tokens()) {}

  void begin_step();

  /// Appends as many pages as Batch::pages has for the item.
  void add(const StepItem& item);

  [[nodiscard]] const std::vector<std::int32_t>& pages() const { return pages_; }

  /// Returns the copies that must follow the step.
  [[nodiscard]] const std::vector<Copy>& copies() const { return copies_; }

 private:
  const Capacity& capacity_;
  int window_;
  int next_spare_ = 0;
  std::vector<std::int32_t> pages_;
  std::vector<Copy> copies_;
};

}  // namespace infersweep::model
