#pragma once

#include "model/layer_context.hpp"

namespace infersweep::model {

/// Runs a layer's mixer on StepBuffers::normed, and returns the input of its output projection.
kernels::Rows<kernels::Bf16> mix_tokens(const LayerContext& context, const kernels::Batch& batch,
                                        int layer, const LayerWeights& weights);

}  // namespace infersweep::model
