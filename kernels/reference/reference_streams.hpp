#pragma once

// The ops of Device for hyper-connections.

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::reference {

void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output);
void write_streams(Rows<const float> result, Rows<const float> weights, const StreamLayout& layout,
                   Rows<float> streams);

}  // namespace infersweep::kernels::reference
