#pragma once

#include "model/layer_context.hpp"

namespace infersweep::model {

/// Returns whether ranks sum their shares of a layer's results in bf16. Offloaded experts add
/// theirs to floats.
bool sums_narrow_shares(const LayerContext& context);

/// Takes one step's residual stream through layers. Where ranks sum floats, one of them starts from
/// the residual and the others from zero. Where they sum bf16, the next norm adds that sum to it.
///
/// Where Config::separates_results, every rank starts from zero, so StepBuffers::residual gets
/// only a part's result. That then joins the real residual in StepBuffers::streams.
class LayerPass {
 public:
  LayerPass(const LayerContext& context, const StepRows& rows);

  /// Runs all of a layer but any offloaded experts, and what follows them.
  void begin(int index, const LayerWeights& weights);
  void finish(const LayerWeights& weights);

  /// Completes StepBuffers::residual after the last layer.
  void settle(const Weights& weights);

 private:
  void normalise(const float* scale, kernels::Rows<kernels::Bf16> output);

  /// Sums the streams into StepBuffers::residual. `weights` is as in kernels::StreamMix.
  void read_streams(const StreamWeights& streams, kernels::Rows<float> weights);

  // These serve attention residuals. Closing a block keeps the residual, and starts it from zero.
  void attend_residuals(const ResidualQuery& weights, kernels::Rows<float> output);
  void close_block();
  [[nodiscard]] std::size_t block_floats() const;

  // These come before and after a part of a layer.
  void take_input(const Connection& connection, kernels::Rows<kernels::Bf16> input);
  void give_result(const Connection& connection);
  void sum_over_ranks();

  /// Makes `weight` times `input` this rank's share of a result.
  void project_out(kernels::Rows<const kernels::Bf16> input, const kernels::Weight& weight,
                   const kernels::LayerResult& result);
  void run_mixer(int index, const LayerWeights& weights);
  void share_inputs(const LayerWeights& weights);
  void feed_forward(const LayerWeights& weights);
  [[nodiscard]] kernels::LayerResult ffn_result() const;

  /// Returns the tokens of all groups' rows.
  const std::int32_t* gather_tokens();

  /// Returns each group's edge, times the size of a row.
  [[nodiscard]] std::vector<std::size_t> edges_in(std::size_t row_size) const;

  const LayerContext& context_;
  const Shard& shard_;
  const StepRows& rows_;
  const Config& config_;
  const StepBuffers& buffers_;
  const kernels::Batch& batch_;
  kernels::Device& device_;

  // These hold the rows of this rank's group.
  kernels::Rows<float> residual_;
  kernels::Rows<kernels::Bf16> normed_;
  kernels::Rows<float> streams_;  ///< They are `residual_` unless results are separate.

  kernels::Bf16* share_;                    ///< It is null unless ranks sum bf16.
  const kernels::Bf16* waiting_ = nullptr;  ///< The residual still lacks this sum, if it is set.
  int blocks_ = 0;                          ///< This many blocks of attention residuals are closed.
};

}  // namespace infersweep::model
