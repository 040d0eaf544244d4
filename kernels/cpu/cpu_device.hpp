#pragma once

#include <memory>
#include <string_view>

#include "cpu/kernel_set.hpp"
#include "kernels/device.hpp"

namespace infersweep::kernels::cpu {

/// `path` is "auto" or the name of a kernel set (see paths.hpp).
std::unique_ptr<Device> make_device(int threads, std::string_view path = "auto");
std::unique_ptr<Device> make_device(int threads, const KernelSet& kernels);

}  // namespace infersweep::kernels::cpu
