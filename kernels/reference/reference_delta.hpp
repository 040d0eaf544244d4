#pragma once

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::reference {

std::size_t delta_state_bytes(const DeltaLayout& layout);

void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                const DeltaState& state, Rows<Bf16> output);

}  // namespace infersweep::kernels::reference
