#pragma once

// The ops of Device for hyper-connections and attention residuals.

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::reference {

void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output);
void write_streams(Rows<const float> result, Rows<const float> weights, const StreamLayout& layout,
                   Rows<float> streams);
void attend_residuals(Rows<float> residual, const Bf16* addend, const ResidualBlocks& blocks,
                      Rows<float> output);

}  // namespace infersweep::kernels::reference
