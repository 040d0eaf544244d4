#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <span>
#include <vector>

namespace infersweep::scheduler {

/// The pages of a KV cache. A full one can be listed under its tokens and all those before, and is
/// then shared by whoever has that prefix. It stays listed until its room is needed.
class PagePool {
 public:
  /// Stands for the tokens up to the end of a listed page. 0 is the empty prefix.
  using Prefix = std::uint64_t;

  static constexpr int no_snapshot = -1;

  struct Match {
    std::vector<std::int32_t> pages;
    Prefix prefix = 0;
    int snapshot = no_snapshot;
  };

  /// With `snapshots`, the model has recurrent state. That cannot be cut short, so a prefix is of
  /// use only while a snapshot has the state at its very end.
  PagePool(int pages, int page_tokens, int snapshots);

  /// Returns the number of pages that nobody holds.
  [[nodiscard]] int available() const { return static_cast<int>(free_.size() + idle_.size()); }

  std::int32_t take();
  void release(std::span<const std::int32_t> pages);

  /// Returns the longest usable prefix that leaves at least one token. The caller then holds its
  /// pages.
  Match hold_prefix(std::span<const std::int32_t> tokens);

  /// If another page already has these tokens, that one stays listed, and gets the snapshot.
  Prefix list(std::int32_t page, Prefix before, std::span<const std::int32_t> tokens, int snapshot);

  /// Returns the least recently used snapshot, which loses its page.
  int claim_snapshot();

 private:
  using Key = std::pair<Prefix, std::vector<std::int32_t>>;
  using Index = std::map<Key, std::int32_t>;

  struct Page {
    int holders = 0;
    Prefix prefix = 0;  ///< It is 0 unless the page is listed.
    int snapshot = no_snapshot;
    Index::iterator entry;
    std::list<std::int32_t>::iterator idle_place;
  };

  struct Snapshot {
    std::int32_t page = -1;
    std::uint64_t last_use = 0;
  };

  void drop_snapshot(Page& page);

  std::size_t page_tokens_;
  std::vector<Page> pages_;
  std::vector<std::int32_t> free_;  ///< It is a stack, so that few pages are ever touched.
  std::list<std::int32_t> idle_;    ///< These pages are listed but not held, the oldest first.
  Index index_;
  std::vector<Snapshot> snapshots_;
  std::uint64_t clock_ = 0;  ///< It numbers both prefixes and uses.
};

}  // namespace infersweep::scheduler
