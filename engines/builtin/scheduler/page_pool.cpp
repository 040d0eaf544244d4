#include "scheduler/page_pool.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>

namespace infersweep::scheduler {

using executor::CacheMove;

PagePool::PagePool(const executor::Limits& limits, SnapshotStore& snapshots,
                   std::vector<CacheMove>& moves)
    : page_tokens_(limits.page_tokens),
      snapshots_(snapshots),
      moves_(moves),
      free_(limits.pages),
      host_free_(limits.host_pages) {}

bool PagePool::Key::operator<(const Key& other) const {
  return before != other.before
             ? before < other.before
             : std::memcmp(tokens.data(), other.tokens.data(), tokens.size_bytes()) < 0;
}

std::int32_t PagePool::take() {
  if (free_.available() == 0) {
    evict_oldest();
  }
  return free_.take();
}

void PagePool::evict_oldest() {
  Node& node = idle_.front();
  free_.give_back(node.page);
  if (host_free_.available() == 0 && !on_host_.empty()) {
    host_free_.give_back(on_host_.front().page);
    drop_oldest(on_host_);
  }
  if (host_free_.available() == 0) {
    drop_oldest(idle_);
    return;
  }
  const std::int32_t host_page = host_free_.take();
  moves_.push_back({CacheMove::Kind::page_to_host, node.page, host_page});
  node.page = host_page;
  node.is_on_host = true;
  on_host_.splice(on_host_.end(), idle_, idle_.begin());
}

void PagePool::drop_oldest(std::list<Node>& nodes) {
  const Node& node = nodes.front();
  snapshots_.forget(node.prefix);
  index_.erase({node.before, node.tokens});
  nodes.pop_front();
}

void PagePool::release(std::span<const std::int32_t> pages, const Path& listed) {
  for (const std::int32_t page : std::views::reverse(pages.subspan(listed.size()))) {
    free_.give_back(page);
  }
  for (const auto node : std::views::reverse(listed)) {
    if (--node->holders == 0) {
      idle_.splice(idle_.end(), held_, node);
    }
  }
}

PagePool::Path PagePool::find(std::span<const std::int32_t> tokens) const {
  Path path;
  for (Prefix before = 0; tokens.size() > page_tokens_; tokens = tokens.subspan(page_tokens_)) {
    const auto found = index_.find({before, tokens.first(page_tokens_)});
    if (found == index_.end()) {
      break;
    }
    before = path.emplace_back(found->second)->prefix;
  }
  return path;
}

int PagePool::cost_of(const Path& path) {
  return static_cast<int>(std::ranges::count(path, 0, &Node::holders));
}

void PagePool::hold(Entry node) {
  if (node->holders++ == 0) {
    held_.splice(held_.end(), node->is_on_host ? on_host_ : idle_, node);
  }
}

void PagePool::adopt(Entry node, std::int32_t page) {
  host_free_.give_back(node->page);
  node->page = page;
  node->is_on_host = false;
}

std::vector<std::int32_t> PagePool::hold(const Path& path) {
  // All are held first, so that making room for one evicts none of the others.
  for (const auto node : path) {
    hold(node);
  }
  std::vector<std::int32_t> pages;
  pages.reserve(path.size());
  for (const auto node : path) {
    if (node->is_on_host) {
      const std::int32_t page = take();
      moves_.push_back({CacheMove::Kind::page_to_device, page, node->page});
      adopt(node, page);
    }
    pages.push_back(node->page);
  }
  return pages;
}

std::int32_t PagePool::list(Path& path, std::int32_t page, std::span<const std::int32_t> tokens) {
  const Prefix before = path.empty() ? 0 : path.back()->prefix;
  const auto found = index_.find({before, tokens});
  if (found == index_.end()) {
    const auto node = held_.insert(held_.end(), {.before = before,
                                                 .prefix = ++last_prefix_,
                                                 .tokens = {tokens.begin(), tokens.end()},
                                                 .page = page,
                                                 .holders = 1});
    index_.emplace(Key{before, node->tokens}, path.emplace_back(node));
    return page;
  }
  const auto node = path.emplace_back(found->second);
  hold(node);
  if (node->is_on_host) {
    adopt(node, page);
  } else {
    free_.give_back(page);
  }
  return node->page;
}

}  // namespace infersweep::scheduler
