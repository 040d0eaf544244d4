#pragma once

// What the vendors' libraries compute, in plain loops.

#include "gpu/libraries.hpp"

namespace infersweep::emulator {

void compute(const kernels::gpu::DenseProduct& product);
void compute(const kernels::gpu::GroupedProduct& product);
void compute(const kernels::gpu::DenseAttention& attention);

}  // namespace infersweep::emulator
