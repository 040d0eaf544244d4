#pragma once

#include "kernels/device.hpp"
#include "model/config.hpp"

namespace infersweep::model {

/// What a model remembers of a sequence: pages that grow with it, and one slot of recurrent state.
/// Each spans all layers, so the memory in use follows the pages and slots in use.
struct CacheLayout {
  CacheLayout(const Config& config, kernels::CacheFormat format, const kernels::Device& device);

  /// Each entry says where a layer starts within a page, or for a DeltaNet within a slot.
  std::vector<std::size_t> offsets;
  std::size_t index_offset = 0;        ///< A layer's indexer keys start this far after its latents.
  std::size_t latent_layer_bytes = 0;  ///< This covers a layer's latents and its indexer's keys.
  std::size_t page_bytes = 0;
  std::size_t slot_bytes = 0;
};

kernels::LatentLayout latent_layout(const Config& config);

// These return the width of a cached token, with its padding.
int latent_width(const Config& config);
int index_width(const Config& config);

}  // namespace infersweep::model
