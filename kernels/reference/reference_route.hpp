#pragma once

#include <vector>

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::reference {

std::vector<Route> route_row(const float* logits, const Router& router, int row);

}  // namespace infersweep::kernels::reference
