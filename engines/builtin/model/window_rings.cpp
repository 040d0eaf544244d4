#include "model/window_rings.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::model {

int window_ring_pages(const Config& config, const Capacity& capacity) {
  // A step of this many tokens fits beside the window, so rejected draft tokens overwrite nothing
  // that is still needed. With a page of it, a chunk overflows by no more pages than it fills. It
  // is the same for any usual number of draft tokens, so that workers can pass their slots on.
  const int slack = std::max({capacity.page_tokens, 32, capacity.draft_tokens});
  const int window = config.recent_tokens();
  const int pages = divide_up(window + slack, capacity.page_tokens) + 1;
  // A ring is set aside in full, while pages are taken as they fill, and a sequence is on average
  // about half as long as it may be.
  return window > 0 && 2 * pages * capacity.page_tokens < capacity.max_length ? pages : 0;
}

void WindowRings::begin_step() {
  pages_.clear();
  copies_.clear();
  next_spare_ = capacity_.stored_slot(capacity_.slots()) * capacity_.window_pages;
}

void WindowRings::add(const StepItem& item) {
  const int ring = capacity_.window_pages;
  if (ring == 0) {
    return;
  }
  const int size = capacity_.page_tokens;
  const int start = capacity_.stored_slot(item.state_slot) * ring;
  const int oldest = std::max(item.first_position + 1 - window_, 0) / size;
  const int end = divide_up(item.first_position + static_cast<int>(item.tokens.size()), size);
  for (int page = 0; page < end; ++page) {
    const int in_ring = start + page % ring;
    const bool overflows = page >= oldest + ring;
    pages_.push_back(overflows ? next_spare_++ : in_ring);
    if (overflows && page >= end - ring) {
      copies_.push_back({pages_.back(), in_ring});
    }
  }
}

}  // namespace infersweep::model
