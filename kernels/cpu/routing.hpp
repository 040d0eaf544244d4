#pragma once

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::cpu {

float sigmoid(float value);

/// Fills router.chosen routes. They name different experts even if the logits are not numbers.
void route_row(const float* logits, const Router& router, int row, Route* routes);

}  // namespace infersweep::kernels::cpu
