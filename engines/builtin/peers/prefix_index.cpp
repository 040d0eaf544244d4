#include "peers/prefix_index.hpp"

#include <algorithm>
#include <bit>

#include "core/numbers.hpp"

namespace infersweep::peers {

std::vector<PrefixMark> mark_prefixes(std::span<const std::int32_t> prompt, int page_tokens) {
  constexpr std::size_t marks_per_doubling = 64;
  constexpr std::uint64_t multiplier = 0x9e3779b97f4a7c15ULL;
  std::vector<PrefixMark> marks;
  std::uint64_t hash = 0;
  for (std::size_t pages = 0;;) {
    const std::size_t start = pages * page_tokens;
    pages += std::max<std::size_t>(std::bit_floor(pages) / marks_per_doubling, 1);
    const std::size_t end = pages * page_tokens;
    if (end > prompt.size()) {
      return marks;
    }
    for (const std::int32_t token : prompt.subspan(start, end - start)) {
      hash = (std::rotl(hash, 5) ^ static_cast<std::uint64_t>(token)) * multiplier;
    }
    hash = random_bits(hash, end);
    marks.push_back({hash, static_cast<int>(end)});
  }
}

int PrefixIndex::match(std::span<const PrefixMark> marks) const {
  // Whatever is known has all its prefixes known too.
  const auto unknown = std::ranges::partition_point(
      marks, [&](const PrefixMark& mark) { return places_.contains(mark.hash); });
  return unknown == marks.begin() ? 0 : std::prev(unknown)->end;
}

void PrefixIndex::add(std::span<const PrefixMark> marks) {
  // The last mark goes first, so that a prefix outlasts what continues it, as it does in the
  // worker.
  for (std::size_t index = marks.size(); index-- > 0;) {
    const auto [place, is_new] = places_.try_emplace(marks[index].hash);
    if (is_new) {
      const int tokens = marks[index].end - (index > 0 ? marks[index - 1].end : 0);
      place->second = entries_.insert(entries_.end(), {marks[index].hash, tokens});
      tokens_ += tokens;
    } else {
      entries_.splice(entries_.end(), entries_, place->second);
    }
  }
  while (tokens_ > capacity_tokens_ || entries_.size() > most_marks) {
    tokens_ -= entries_.front().tokens;
    places_.erase(entries_.front().hash);
    entries_.pop_front();
  }
}

}  // namespace infersweep::peers
