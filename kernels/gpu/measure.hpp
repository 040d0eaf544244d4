#pragma once

#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// The matrix rate is the higher of the tiles' on registers alone and the library's on a large
/// product, since the library may use instructions that our tiles do not.
MeasuredRates measure_rates(Queue& queue, std::span<const std::byte> memory);

}  // namespace infersweep::kernels::gpu
