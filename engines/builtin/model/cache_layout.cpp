#include "model/cache_layout.hpp"

#include "core/numbers.hpp"

namespace infersweep::model {

CacheLayout::CacheLayout(const Config& config, kernels::CacheFormat format,
                         const kernels::Device& device) {
  const std::size_t page_tokens = device.info().page_tokens;
  index_offset = page_tokens * latent_width(config) * value_bytes(format);
  latent_layer_bytes = index_offset + page_tokens * index_width(config) * sizeof(kernels::Bf16);
  for (const LayerKind& layer : config.layers) {
    offsets.push_back(layer.mixer == Mixer::delta_net ? slot_bytes : page_bytes);
    if (layer.mixer == Mixer::delta_net) {
      slot_bytes += device.delta_slot(config.delta).bytes;
    } else if (layer.mixer == Mixer::latent_attention) {
      page_bytes += latent_layer_bytes;
    } else {
      page_bytes += device.kv_page_bytes(config.attention.heads, format);
    }
  }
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

}  // namespace infersweep::model
