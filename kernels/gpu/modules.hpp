#pragma once

#include <string_view>

#include "gpu/gpu_device.hpp"

namespace infersweep::kernels::gpu {

/// `back_end` is "cuda" or "hip". It needs no driver. Throws an Error that says how to get the
/// module.
const Module& load_module(std::string_view back_end);

/// Opens one of the GPUs that this process may see. Throws an Error that says why it cannot.
std::unique_ptr<Device> open_device(std::string_view back_end, int index, const Options& options);

}  // namespace infersweep::kernels::gpu
