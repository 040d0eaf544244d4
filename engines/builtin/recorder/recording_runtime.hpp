#pragma once

#include <nlohmann/json.hpp>

#include "gpu/runtime.hpp"
#include "json/json.hpp"

namespace infersweep::recorder {

/// Has a JSON object for each kernel, library call and collective, in the order of their launches.
using Log = Json;

/// Returns a runtime that runs nothing, and whose memory is only addresses. `log` must outlive it.
std::unique_ptr<kernels::gpu::Runtime> make_recording_runtime(kernels::gpu::GpuFacts facts,
                                                              Log& log);

}  // namespace infersweep::recorder
