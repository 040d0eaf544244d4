#include "scheduler/handover.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "platform/clock.hpp"

namespace infersweep::scheduler {
namespace {

/// Small enough that reading, sending and writing overlap.
constexpr std::uint64_t part_bytes = 16 * mebibyte;

}  // namespace

Handover::Handover(executor::Executor& executor, const Sequence& sequence, int group,
                   int known_pages, double start)
    : executor_(executor),
      sequence_(sequence),
      group_(group),
      length_(static_cast<int>(sequence.tokens.size())),
      pages_(divide_up(length_, executor.limits().page_tokens)),
      done_pages_(known_pages),
      owes_state_(executor.limits().slot_bytes > 0),
      start_(start) {}

double Handover::other_seconds() const {
  return monotonic_seconds() - start_;
}

executor::CacheRegion Handover::advance(int pages) {
  const executor::CacheRegion region{group_, std::span(sequence_.pages).subspan(done_pages_, pages),
                                     sequence_.state_slot};
  done_pages_ += pages;
  owes_state_ = owes_state_ && pages > 0;
  bytes_ += region.bytes(executor_.limits());
  return region;
}

void Handover::send(const std::function<void(const TokenEvent&)>& on_event) {
  const double start = monotonic_seconds();
  const Limits& limits = executor_.limits();
  const auto send_part = [&](int pages) {
    const executor::CacheRegion region = advance(pages);
    auto part =
        std::make_shared<CachePart>(CachePart{pages, std::vector<std::byte>(region.bytes(limits))});
    executor_.read_cache(region, part->bytes);
    on_event({.cache = std::move(part)});
  };
  const bool is_last = sequence_.cached == length_;
  const int ready = is_last ? pages_ : sequence_.cached / limits.page_tokens;
  const auto most =
      static_cast<int>(divide_up(part_bytes, std::max<std::uint64_t>(limits.page_bytes, 1)));
  while (done_pages_ < ready) {
    send_part(std::min(ready - done_pages_, most));
  }
  if (is_last && owes_state_) {
    send_part(0);
  }
  start_ += monotonic_seconds() - start;
}

void Handover::receive(const CachePart& part) {
  const Limits& limits = executor_.limits();
  const bool is_due =
      part.pages == 0 ? owes_state_ : part.pages > 0 && part.pages <= pages_ - done_pages_;
  if (!is_due ||
      part.bytes.size() != (part.pages == 0 ? limits.slot_bytes : part.pages * limits.page_bytes)) {
    fail("it sent {} bytes for {} pages, which do not fit the prompt's cache", part.bytes.size(),
         part.pages);
  }
  executor_.write_cache(advance(part.pages), part.bytes);
}

}  // namespace infersweep::scheduler
