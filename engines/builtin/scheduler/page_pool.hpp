#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <vector>

#include "scheduler/snapshot_store.hpp"

namespace infersweep::scheduler {

/// The pages of a KV cache. A full one can be listed under its tokens and all those before, and is
/// then shared by whoever has that prefix. When its room is needed it moves to the host, and it
/// stays listed until its room there is needed too.
///
/// The listed pages form a tree. Whoever holds a page holds those before it, and releases them
/// last, so each tier evicts a page before the one that it continues.
class PagePool {
  struct Node {
    Prefix before = 0;
    Prefix prefix = 0;
    std::vector<std::int32_t> tokens;
    std::int32_t page = 0;  ///< It numbers a page of the host's if `is_on_host`.
    bool is_on_host = false;
    int holders = 0;
  };

 public:
  /// The listed pages of one prefix, from its start. Unless they are held, they are valid only
  /// until the pool next changes.
  using Path = std::vector<std::list<Node>::iterator>;

  /// Both arguments must outlive the pool. It appends the copies that it needs to `moves`, and has
  /// `snapshots` forget each prefix that it drops.
  PagePool(const executor::Limits& limits, SnapshotStore& snapshots,
           std::vector<executor::CacheMove>& moves);

  /// Returns the number of pages on the device that nobody holds.
  [[nodiscard]] int available() const { return free_.available() + static_cast<int>(idle_.size()); }
  [[nodiscard]] int used_host_pages() const { return host_free_.used(); }

  /// Returns an unlisted page. One must be available.
  std::int32_t take();

  /// Releases a sequence's pages, of which the first are those of `listed`.
  void release(std::span<const std::int32_t> pages, const Path& listed);

  /// Returns the longest listed prefix that leaves at least one token.
  [[nodiscard]] Path find(std::span<const std::int32_t> tokens) const;

  /// Returns how many available pages it would take to hold a path.
  [[nodiscard]] static int cost_of(const Path& path);

  /// Holds a path, brings all of it to the device, and returns its pages.
  std::vector<std::int32_t> hold(const Path& path);

  /// Lists a full page of the caller's after the path that it holds, and extends the path. Returns
  /// the page to use from now on: if the device already has these tokens, the caller's is freed.
  std::int32_t list(Path& path, std::int32_t page, std::span<const std::int32_t> tokens);

 private:
  using Entry = Path::value_type;

  struct Key {
    Prefix before;
    std::span<const std::int32_t> tokens;  ///< In the index, this points into the node.

    bool operator<(const Key& other) const;
  };

  void hold(Entry node);
  void adopt(Entry node, std::int32_t page);
  void evict_oldest();
  void drop_oldest(std::list<Node>& nodes);

  std::size_t page_tokens_;
  SnapshotStore& snapshots_;
  std::vector<executor::CacheMove>& moves_;
  FreeList free_;
  FreeList host_free_;

  // Each node is in one of these. The last two have the least recently used first.
  std::list<Node> held_;
  std::list<Node> idle_;
  std::list<Node> on_host_;

  std::map<Key, Entry> index_;
  Prefix last_prefix_ = 0;
};

}  // namespace infersweep::scheduler
