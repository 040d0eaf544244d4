#pragma once

#include "model/capacity.hpp"

namespace infersweep::model {

/// Where one layer keeps one kind of thing.
struct CachePart {
  enum class Home { page, window_page, slot };

  Home home = Home::page;
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

/// A part that the layer does not have takes no bytes.
struct LayerCache {
  CachePart main;   ///< It holds keys and values, latents, compressed entries or recurrent state.
  CachePart index;  ///< It holds an indexer's keys.

  // Compressed attention keeps these for each recent token: the token itself, and the inputs of its
  // two compressors.
  CachePart recent;
  CachePart inputs;
  CachePart index_inputs;
};

/// What a model remembers of a sequence: pages that grow with it, and one slot of a fixed size. The
/// slot holds recurrent state, or else a ring of Capacity::window_pages pages for the layers that
/// need only recent tokens. Each spans all layers, so the memory in use follows the pages and slots
/// in use.
struct CacheLayout {
  CacheLayout(const Config& config, const Capacity& capacity, const kernels::Device& device);

  std::vector<LayerCache> layers;
  std::size_t page_bytes = 0;
  std::size_t window_page_bytes = 0;
  std::size_t slot_bytes = 0;

 private:
  CachePart take(CachePart::Home home, std::size_t bytes);
};

kernels::LatentLayout latent_layout(const Config& config);

// These return the width of a cached token, with its padding.
int latent_width(const Config& config);
int index_width(const Config& config);

/// Returns how many values and gates a token has for a compressor whose entries have `size`.
int compressor_width(const LayerKind& layer, int size);

}  // namespace infersweep::model
