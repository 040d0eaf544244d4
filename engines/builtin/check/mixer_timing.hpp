#pragma once

#include "check/stopwatch.hpp"
#include "check/timed_shape.hpp"

namespace infersweep::check {

/// Times whichever of attention, latent attention and the delta rule the shape has, in a prefill
/// and in decoding one sequence and many. The device's workspace must be large enough.
void time_mixers(kernels::Device& device, const TimedShape& shape,
                 const std::function<void(const Timing&)>& report);

}  // namespace infersweep::check
