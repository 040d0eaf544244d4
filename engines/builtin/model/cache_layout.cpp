#include "model/cache_layout.hpp"

#include <array>
#include <utility>

#include "core/numbers.hpp"

namespace infersweep::model {

CacheLayout::CacheLayout(const Config& config, const Capacity& capacity,
                         const kernels::Device& device) {
  using enum CachePart::Home;
  const kernels::CacheFormat format = capacity.cache_format;
  const CachePart::Home of_window = capacity.window_pages > 0 ? window_page : page;
  const std::size_t tokens = capacity.page_tokens;
  for (const LayerKind& kind : config.layers) {
    LayerCache& layer = layers.emplace_back();
    std::size_t entries = tokens;
    if (kind.mixer == Mixer::delta_net) {
      layer.main = take(slot, device.delta_slot(config.delta).bytes);
    } else if (kind.mixer == Mixer::latent_attention) {
      layer.main = take(page, tokens * latent_width(config) * value_bytes(format));
    } else if (kind.mixer == Mixer::compressed_attention) {
      const int size = config.compressed.head_size;
      const int index_size = kind.has_indexer ? config.indexer.head_size : 0;
      entries = kind.compression > 0 ? divide_up(capacity.page_tokens, kind.compression) : 0;
      layer.main = take(page, entries * size * value_bytes(format));
      layer.recent = take(of_window, tokens * size * value_bytes(format));
      layer.inputs = take(of_window, tokens * compressor_width(kind, size) * sizeof(kernels::Bf16));
      layer.index_inputs =
          take(of_window, tokens * compressor_width(kind, index_size) * sizeof(kernels::Bf16));
    } else {
      layer.main = take(kind.mixer == Mixer::sliding_attention ? of_window : page,
                        device.kv_page_bytes(config.attention.heads, format));
    }
    if (kind.has_indexer) {
      layer.index = take(page, entries * index_width(config) * sizeof(kernels::Bf16));
    }
  }
  slot_bytes += capacity.window_pages * window_page_bytes;
}

CachePart CacheLayout::take(CachePart::Home home, std::size_t bytes) {
  const std::array ends = {&page_bytes, &window_page_bytes, &slot_bytes};
  std::size_t& end = *ends.at(static_cast<std::size_t>(home));
  return {home, std::exchange(end, end + bytes), bytes};
}

kernels::LatentLayout latent_layout(const Config& config) {
  const LatentConfig& latent = config.latent;
  return {latent.heads, latent.rank, latent.plain_size, latent.rope_size, latent.value_size};
}

int latent_width(const Config& config) {
  return round_up(config.latent.rank + config.latent.rope_size, kernels::token_width_multiple);
}

int index_width(const Config& config) {
  return round_up(config.indexer.head_size, kernels::token_width_multiple);
}

int compressor_width(const LayerKind& layer, int size) {
  if (layer.compression == 0) {
    return 0;
  }
  return (layer.has_indexer ? 4 : 2) * size;
}

}  // namespace infersweep::model
