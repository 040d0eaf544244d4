#pragma once

#include <memory>

#include "gpu/runtime.hpp"
#include "kernels/device.hpp"

namespace infersweep::kernels::gpu {

struct Choices {
  Build build = Build::native;
  bool use_library = true;
};

/// Runs the self-test, whose fallbacks are in the device's info().
std::unique_ptr<Device> make_device(std::unique_ptr<Runtime> runtime, const Choices& choices = {});

}  // namespace infersweep::kernels::gpu
