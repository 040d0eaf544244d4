#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace infersweep::kernels::reference {

/// Returns a device that runs each op as the plainest possible scalar loop, summed in double
/// precision. It defines what the other devices must compute, and shares no arithmetic or layout
/// with them. It is far too slow to serve.
///
/// It treats the inputs of linear layers as the device `like` says that it does.
std::unique_ptr<Device> make_device(const DeviceInfo& like = {});

}  // namespace infersweep::kernels::reference
