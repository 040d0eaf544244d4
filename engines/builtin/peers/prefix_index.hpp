#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>
#include <vector>

namespace infersweep::peers {

/// Stands for the first `end` tokens of a prompt.
struct PrefixMark {
  std::uint64_t hash = 0;
  int end = 0;
};

/// Returns a prompt's marks in ascending order. They lie at the end of each page at first, and then
/// up to 1 / 64 of their position apart, so a million tokens have about 600.
std::vector<PrefixMark> mark_prefixes(std::span<const std::int32_t> prompt, int page_tokens);

/// A router's belief about which prefixes a worker has: those most recently sent to it, up to the
/// size of its cache. A wrong belief costs only time, since the worker compares the tokens itself.
class PrefixIndex {
 public:
  /// With this many marks an index takes about 20 MB.
  static constexpr std::size_t most_marks = std::size_t{1} << 18U;

  explicit PrefixIndex(std::int64_t capacity_tokens) : capacity_tokens_(capacity_tokens) {}

  /// Returns the length in tokens of the longest prefix that is known.
  [[nodiscard]] int match(std::span<const PrefixMark> marks) const;

  void add(std::span<const PrefixMark> marks);

  [[nodiscard]] std::size_t size() const { return places_.size(); }

 private:
  struct Entry {
    std::uint64_t hash;
    int tokens;  ///< These lie between the mark before and this one.
  };

  std::int64_t capacity_tokens_;
  std::int64_t tokens_ = 0;
  std::list<Entry> entries_;  ///< The least recently sent comes first.
  std::unordered_map<std::uint64_t, std::list<Entry>::iterator> places_;
};

}  // namespace infersweep::peers
