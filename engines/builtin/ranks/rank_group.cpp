#include "ranks/rank_group.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace infersweep::ranks {
namespace {

using executor::CacheRegion;
using link::Reader;
using link::Writer;

void ignore(int /*rank*/, Reader& /*answer*/) {}

std::size_t blocks_in(const CacheRegion& region) {
  return std::max<std::size_t>(region.pages.size(), 1);
}

/// Calls `copy(local, whole, bytes)` with the offsets of each segment of each page.
template <class Copy>
void for_each_segment(const model::BlockMap& map, const CacheRegion& region, const Copy& copy) {
  for (std::size_t block = 0; block < blocks_in(region); ++block) {
    for (const auto& [local, whole, bytes] : map.segments) {
      copy(block * map.local_bytes + local, block * map.whole_bytes + whole, bytes);
    }
  }
}

}  // namespace

RankGroup::RankGroup(const Layout& layout) : links_(layout), all_(layout.ranks) {
  std::iota(all_.begin(), all_.end(), 0);
  links_.ask(
      all_, [&](int /*rank*/) { return Writer(Kind::start).put_list(links_.group_id()); },
      [&](int /*rank*/, Reader& answer) {
        const model::CacheMap& map = ready_.emplace_back(get_ready(answer)).cache_map;
        const model::CacheMap& first = ready_.front().cache_map;
        link::require(map.page.whole_bytes == first.page.whole_bytes &&
                          map.slot.whole_bytes == first.slot.whole_bytes,
                      "size of a page or slot");
      });
  limits_ = ready_.front().limits;
  limits_.page_bytes = ready_.front().cache_map.page.whole_bytes;
  limits_.slot_bytes = ready_.front().cache_map.slot.whole_bytes;
  for (const int rank : all_) {
    codecs_.emplace_back(limits_, limits_.groups > 1 ? rank : 0);
  }
}

std::vector<std::string> RankGroup::descriptions() const {
  std::vector<std::string> texts(ready_.size());
  std::ranges::transform(ready_, texts.begin(), &Ready::description);
  return texts;
}

const executor::StepOutput& RankGroup::step(std::span<const model::StepItem> items) {
  output_ = {};
  const auto request = [&](int rank) {
    Writer message(Kind::step);
    codecs_[rank].put(message, items);
    return message;
  };
  links_.ask(all_, request, [&](int rank, Reader& answer) {
    output_.expert_lookups += answer.get<std::uint64_t>();
    output_.expert_hits += answer.get<std::uint64_t>();
    if (rank < limits_.groups) {
      get_output(answer, items, rank, limits_, output_);
    }
  });
  return output_;
}

const model::BlockMap& RankGroup::map_of(int rank, const CacheRegion& region) const {
  return region.pages.empty() ? ready_[rank].cache_map.slot : ready_[rank].cache_map.page;
}

std::vector<int> RankGroup::holders_of(const CacheRegion& region, bool only_new) const {
  if (limits_.groups > 1) {
    return {region.group};
  }
  std::vector<int> holders;
  std::set<std::uint64_t> seen;
  for (const int rank : all_) {
    const std::size_t before = seen.size();
    for (const model::Segment& segment : map_of(rank, region).segments) {
      seen.insert(segment.whole);
    }
    if (!only_new || seen.size() > before) {
      holders.push_back(rank);
    }
  }
  return holders;
}

void RankGroup::read_cache(const CacheRegion& region, std::span<std::byte> bytes) {
  const auto request = [&](int /*rank*/) {
    Writer message(Kind::read_cache);
    put_region(message, region);
    return message;
  };
  links_.ask(holders_of(region, /*only_new=*/true), request, [&](int rank, Reader& answer) {
    const model::BlockMap& map = map_of(rank, region);
    const std::span<const std::byte> own = answer.get_bytes();
    link::require(own.size() == blocks_in(region) * map.local_bytes, "length");
    for_each_segment(map, region, [&](std::size_t local, std::size_t whole, std::size_t count) {
      std::memcpy(bytes.data() + whole, own.data() + local, count);
    });
  });
}

void RankGroup::write_cache(const CacheRegion& region, std::span<const std::byte> bytes) {
  const auto request = [&](int rank) {
    const model::BlockMap& map = map_of(rank, region);
    Writer message(Kind::write_cache);
    put_region(message, region);
    const std::span<std::byte> own = message.put_room(blocks_in(region) * map.local_bytes);
    for_each_segment(map, region, [&](std::size_t local, std::size_t whole, std::size_t count) {
      std::memcpy(own.data() + local, bytes.data() + whole, count);
    });
    return message;
  };
  links_.ask(holders_of(region, /*only_new=*/false), request, ignore);
}

void RankGroup::move_cache(int group, std::span<const executor::CacheMove> moves) {
  links_.ask(
      limits_.groups > 1 ? std::vector{group} : all_,
      [&](int /*rank*/) { return Writer(Kind::move_cache).put_list(moves); }, ignore);
}

void RankGroup::set_profiling(bool is_on) {
  links_.ask(
      all_, [&](int /*rank*/) { return Writer(is_on ? Kind::start_profile : Kind::stop_profile); },
      ignore);
}

}  // namespace infersweep::ranks
