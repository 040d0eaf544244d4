#include "model/cache_map.hpp"

#include "model/cache_layout.hpp"

namespace infersweep::model {
namespace {

/// The starts of one layer.
struct Offsets {
  std::size_t local;
  std::size_t whole;
};

void map_delta(const kernels::DeltaLayout& own, const kernels::DeltaLayout& all, const Shard& shard,
               const kernels::Device& device, Offsets layer, std::vector<Segment>& segments) {
  const kernels::DeltaSlot local = device.delta_slot(own);
  const kernels::DeltaSlot whole = device.delta_slot(all);
  segments.push_back(
      {layer.local + local.states_offset,
       layer.whole + whole.states_offset + shard.value_heads.first * whole.head_bytes,
       shard.value_heads.count * whole.head_bytes});

  const Range keys = shard.key_heads.times(all.key_size);
  const Range values = shard.value_heads.times(all.value_size);
  std::size_t next = layer.local + local.history_offset;
  for (int token = 0; token < all.conv_width - 1; ++token) {
    for (const auto& [start, part] : {std::pair(0, keys), std::pair(all.key_width(), keys),
                                      std::pair(2 * all.key_width(), values)}) {
      const std::size_t channel = token * all.channels() + start + part.first;
      segments.push_back({next, layer.whole + whole.history_offset + channel * sizeof(float),
                          part.count * sizeof(float)});
      next += segments.back().bytes;
    }
  }
}

}  // namespace

void BlockMap::append(std::uint64_t bytes) {
  segments.push_back({local_bytes, whole_bytes, bytes});
  local_bytes += bytes;
  whole_bytes += bytes;
}

CacheMap map_cache(const Config& config, const Capacity& capacity, const kernels::Device& device) {
  const Shard& shard = capacity.shard;
  const Config own = local_config(config, shard);
  const CacheLayout local(own, capacity, device);
  const CacheLayout whole(config, capacity, device);
  CacheMap map{{local.page_bytes, whole.page_bytes}, {local.slot_bytes, whole.slot_bytes}};
  // The rank's bytes of a part lie `skipped` bytes into the whole model's.
  const auto add = [&](const CachePart& mine, const CachePart& all, std::size_t skipped) {
    if (mine.bytes == 0) {
      return;
    }
    if (mine.home == CachePart::Home::page) {
      map.page.segments.push_back({mine.offset, all.offset + skipped, mine.bytes});
      return;
    }
    for (int page = 0; page < capacity.window_pages; ++page) {
      map.slot.segments.push_back({page * local.window_page_bytes + mine.offset,
                                   page * whole.window_page_bytes + all.offset + skipped,
                                   mine.bytes});
    }
  };
  for (std::size_t index = 0; index < config.layers.size(); ++index) {
    const LayerCache& mine = local.layers[index];
    const LayerCache& all = whole.layers[index];
    if (config.layers[index].mixer == Mixer::delta_net) {
      map_delta(own.delta, config.delta, shard, device, {mine.main.offset, all.main.offset},
                map.slot.segments);
      continue;
    }
    const int kv_heads = config.attention.heads.kv_heads;
    add(mine.main, all.main, kv_heads > 0 ? all.main.bytes / kv_heads * shard.kv_heads.first : 0);
    for (const auto part : {&LayerCache::index, &LayerCache::recent, &LayerCache::inputs,
                            &LayerCache::index_inputs}) {
      add(mine.*part, all.*part, 0);
    }
  }
  return map;
}

}  // namespace infersweep::model
