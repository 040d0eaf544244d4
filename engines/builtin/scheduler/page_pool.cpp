#include "scheduler/page_pool.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace infersweep::scheduler {

PagePool::PagePool(int pages, int page_tokens, int snapshots)
    : page_tokens_(page_tokens), pages_(pages), free_(pages), snapshots_(snapshots) {
  std::iota(free_.rbegin(), free_.rend(), 0);
}

std::int32_t PagePool::take() {
  if (free_.empty()) {
    Page& oldest = pages_[idle_.front()];
    index_.erase(oldest.entry);
    oldest.prefix = 0;
    drop_snapshot(oldest);
    free_.push_back(idle_.front());
    idle_.pop_front();
  }
  const std::int32_t page = free_.back();
  free_.pop_back();
  pages_[page].holders = 1;
  return page;
}

void PagePool::release(std::span<const std::int32_t> pages) {
  // From the end, so that a prefix outlasts what continues it.
  for (const std::int32_t number : std::views::reverse(pages)) {
    Page& page = pages_[number];
    if (--page.holders > 0) {
      continue;
    }
    if (page.prefix == 0) {
      free_.push_back(number);
    } else {
      page.idle_place = idle_.insert(idle_.end(), number);
    }
  }
}

PagePool::Match PagePool::hold_prefix(std::span<const std::int32_t> tokens) {
  Match match;
  std::size_t usable = 0;
  for (Prefix before = 0; tokens.size() > page_tokens_; tokens = tokens.subspan(page_tokens_)) {
    const auto own = tokens.first(page_tokens_);
    const auto found = index_.find({before, {own.begin(), own.end()}});
    if (found == index_.end()) {
      break;
    }
    const Page& page = pages_[found->second];
    match.pages.push_back(found->second);
    before = page.prefix;
    if (snapshots_.empty() || page.snapshot != no_snapshot) {
      usable = match.pages.size();
      match.prefix = page.prefix;
      match.snapshot = page.snapshot;
    }
  }
  match.pages.resize(usable);
  for (const std::int32_t number : match.pages) {
    if (pages_[number].holders++ == 0) {
      idle_.erase(pages_[number].idle_place);
    }
  }
  if (match.snapshot != no_snapshot) {
    snapshots_[match.snapshot].last_use = ++clock_;
  }
  return match;
}

PagePool::Prefix PagePool::list(std::int32_t page, Prefix before,
                                std::span<const std::int32_t> tokens, int snapshot) {
  const auto [entry, is_new] = index_.try_emplace({before, {tokens.begin(), tokens.end()}}, page);
  Page& listed = pages_[entry->second];
  if (is_new) {
    listed.prefix = ++clock_;
    listed.entry = entry;
  }
  if (snapshot != no_snapshot) {
    drop_snapshot(listed);
    listed.snapshot = snapshot;
    snapshots_[snapshot].page = entry->second;
  }
  return listed.prefix;
}

int PagePool::claim_snapshot() {
  const auto oldest = std::ranges::min_element(snapshots_, {}, &Snapshot::last_use);
  if (oldest->page >= 0) {
    drop_snapshot(pages_[oldest->page]);
  }
  oldest->last_use = ++clock_;
  return static_cast<int>(oldest - snapshots_.begin());
}

void PagePool::drop_snapshot(Page& page) {
  if (page.snapshot != no_snapshot) {
    snapshots_[std::exchange(page.snapshot, no_snapshot)] = {};
  }
}

}  // namespace infersweep::scheduler
