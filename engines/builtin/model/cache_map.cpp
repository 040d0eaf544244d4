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
  const CacheLayout local(own, capacity.cache_format, device);
  const CacheLayout whole(config, capacity.cache_format, device);
  CacheMap map{{local.page_bytes, whole.page_bytes}, {local.slot_bytes, whole.slot_bytes}};
  for (std::size_t index = 0; index < config.layers.size(); ++index) {
    const Offsets layer{local.offsets[index], whole.offsets[index]};
    const Mixer mixer = config.layers[index].mixer;
    if (mixer == Mixer::delta_net) {
      map_delta(own.delta, config.delta, shard, device, layer, map.slot.segments);
    } else if (mixer == Mixer::latent_attention) {
      map.page.segments.push_back({layer.local, layer.whole, whole.latent_layer_bytes});
    } else {
      const std::size_t head_bytes =
          device.kv_page_bytes({1, 1, config.attention.heads.head_size}, capacity.cache_format);
      map.page.segments.push_back({layer.local, layer.whole + shard.kv_heads.first * head_bytes,
                                   shard.kv_heads.count * head_bytes});
    }
  }
  return map;
}

}  // namespace infersweep::model
