#pragma once

#include "check/stopwatch.hpp"
#include "check/timed_shape.hpp"

namespace infersweep::check {

/// Returns the shape of Llama-3.1-8B for a GPU, and of SmolLM2-135M for a CPU.
TimedShape usual_shape(const kernels::DeviceInfo& device);

TimedShape shape_of(const model::Config& config, int input_length);

/// Times each hot op, and returns the device's limits. Ops that stream
/// weights or the KV cache go round several copies of them, so that no cache holds what the next
/// call reads.
kernels::MeasuredRates time_kernels(kernels::Device& device, const TimedShape& shape,
                                    const std::function<void(const Timing&)>& report);

}  // namespace infersweep::check
