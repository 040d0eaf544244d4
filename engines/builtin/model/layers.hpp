#pragma once

#include "model/cache_layout.hpp"
#include "model/layer_weights.hpp"
#include "model/staged_step.hpp"

namespace infersweep::model {

struct Cache {
  CacheLayout layout;
  kernels::CacheFormat format;
  kernels::Buffer pages;
  kernels::Buffer slots;
};

/// What every step of a rank works with.
struct LayerContext {
  const Config& config;  ///< It has the shard's sizes.
  const Capacity& capacity;
  const Cache& cache;
  const StepBuffers& buffers;
  kernels::Device& device;
  kernels::Comm* comm;  ///< It is null if there is only one rank.
};

/// Returns whether ranks sum their shares of a layer's results in bf16. Offloaded experts add
/// theirs to floats.
bool sums_narrow_shares(const LayerContext& context);

/// Takes one step's residual stream through layers. Where ranks sum floats, one of them starts from
/// the residual and the others from zero. Where they sum bf16, the next norm adds that sum to it.
class LayerPass {
 public:
  LayerPass(const LayerContext& context, const StepRows& rows);

  /// Runs all of a layer but any offloaded experts, and the sum over ranks that follows them.
  void begin(int index, const LayerWeights& weights);
  void finish();

  /// Adds any sum that is still waiting to the residual, after the last layer. `norm` is any norm.
  void settle(const float* norm);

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
  void normalise(const float* scale, kernels::Rows<kernels::Bf16> output);

  /// Makes `weight` times `input` this rank's share of a result.
  void project_out(kernels::Rows<const kernels::Bf16> input, const kernels::Weight& weight,
                   const kernels::LayerResult& result);
  void run_mixer(int index, const LayerWeights& weights);
  void share_inputs(const LayerWeights& weights);
  void feed_forward(const LayerWeights& weights);

  /// The outputs go to `memory`.
  kernels::Rows<float> project(kernels::Rows<const kernels::Bf16> input,
                               const Projection& projection, float* memory);

  /// Returns each group's edge, times the size of a row.
  [[nodiscard]] std::vector<std::size_t> edges_in(std::size_t row_size) const;

  const LayerContext& context_;
  const Shard& shard_;
  const StepRows& rows_;
  const Config& config_;
  const Cache& cache_;
  const StepBuffers& buffers_;
  const kernels::Batch& batch_;
  kernels::Device& device_;

  // These hold the rows of this rank's group.
  kernels::Rows<float> residual_;
  kernels::Rows<kernels::Bf16> normed_;
  kernels::Rows<float> angles_;

  kernels::Bf16* share_;                    ///< It is null unless ranks sum bf16.
  const kernels::Bf16* waiting_ = nullptr;  ///< The residual still lacks this sum, if it is set.
};

}  // namespace infersweep::model
