#pragma once

#include <memory>

#include "gpu/module/images.hpp"
#include "gpu/runtime.hpp"

namespace infersweep::kernels::gpu::vendor {

/// `device` is the driver's handle.
std::unique_ptr<Runtime> make_runtime(int device, GpuFacts facts, const Images& images);

}  // namespace infersweep::kernels::gpu::vendor
