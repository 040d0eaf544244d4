#pragma once

#include "model/layers.hpp"

namespace infersweep::model {

/// The ops of one pass, from tokens to samples. They come in segments, between which offloaded
/// experts need the host.
class ForwardPass {
 public:
  /// All the arguments must outlive the pass.
  ForwardPass(const LayerContext& context, const Weights& weights, Pass pass, const StepRows& rows);

  [[nodiscard]] int segments() const { return static_cast<int>(stops_.size()) + 1; }
  void run(int segment);

  /// Samples the staged rows. The last segment ends with this.
  void sample();

  /// Returns the layers whose experts are due after each segment but the last.
  [[nodiscard]] std::span<const int> stops() const { return stops_; }

 private:
  void start();
  void start_streams();
  void start_draft();
  void gather_logits(kernels::Rows<const kernels::Bf16> normed, kernels::Rows<float> logits);

  const LayerContext& context_;
  const Config& config_;
  const StepBuffers& buffers_;
  kernels::Device& device_;
  const Weights& weights_;
  Pass pass_;
  const StepRows& rows_;
  kernels::Rows<float> residual_;  ///< It holds the rows of this rank's group.
  int first_layer_;
  int end_layer_;
  std::vector<int> stops_;
};

}  // namespace infersweep::model
