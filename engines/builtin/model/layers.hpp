#pragma once

#include "model/cache_layout.hpp"
#include "model/layer_weights.hpp"
#include "model/step_buffers.hpp"

namespace infersweep::model {

struct Cache {
  CacheLayout layout;
  kernels::CacheFormat format;
  kernels::Buffer pages;
  kernels::Buffer slots;
};

/// Takes one step's residual stream through layers.
class LayerPass {
 public:
  LayerPass(const Config& config, const Cache& cache, const StepBuffers& buffers,
            const kernels::Batch& batch, kernels::Device& device);

  void run(int index, const LayerWeights& weights);

 private:
  struct Layer {
    Mixer mixer;
    std::size_t cache_offset;
    float key_scale;
    float value_scale;
  };

  // Each takes `normed`, and returns the input of the layer's output projection.
  kernels::Rows<kernels::Bf16> mix(const Layer& layer, const AttentionWeights& weights);
  kernels::Rows<kernels::Bf16> mix(const Layer& layer, const LatentWeights& weights);
  kernels::Rows<kernels::Bf16> mix(const Layer& layer, const DeltaNetWeights& weights);

  /// `inputs` starts at the indexer's key, and `queries` at its queries.
  void select_tokens(const Layer& layer, const LatentWeights& weights, kernels::Rows<float> inputs,
                     kernels::Rows<float> queries);
  void feed_forward(const LayerWeights& weights);

  /// The outputs go to `memory`.
  kernels::Rows<float> project(kernels::Rows<const kernels::Bf16> input,
                               const Projection& projection, float* memory);

  const Config& config_;
  const Cache& cache_;
  const StepBuffers& buffers_;
  const kernels::Batch& batch_;
  kernels::Device& device_;
  kernels::Rows<float> residual_;
  kernels::Rows<kernels::Bf16> normed_;
  kernels::Rows<float> angles_;
};

}  // namespace infersweep::model
