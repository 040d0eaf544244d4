#pragma once

#include "model/layer_context.hpp"

namespace infersweep::model {

/// Runs a feed-forward part whose routed experts work on a latent. Their sum passes a norm, so the
/// ranks first complete that sum. Each then projects it to some features of its share of the
/// result.
class LatentExperts {
 public:
  /// `result` has the rows of all groups of ranks. The first two arguments must outlive it.
  LatentExperts(const LayerContext& context, const RoutedWeights& weights,
                const kernels::LayerResult& result);

  /// Runs the shared expert, which may be null, and the routed ones unless they are offloaded.
  void begin(kernels::Rows<const kernels::Route> routes, const kernels::SharedExpert* shared) const;
  void finish() const;

 private:
  const LayerContext& context_;
  kernels::Device& device_;
  const RoutedWeights& weights_;
  kernels::Bf16* share_;  ///< It is null unless ranks sum bf16.
  kernels::Rows<float> result_;
  kernels::Rows<kernels::Bf16> latent_;  ///< It holds the experts' input, and later their sum.
  kernels::Rows<float> sums_;
};

}  // namespace infersweep::model
