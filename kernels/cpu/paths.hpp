#pragma once

#include <string_view>
#include <vector>

#include "cpu/kernel_set.hpp"

namespace infersweep::kernels::cpu {

/// Returns the kernel sets that this processor can run, fastest first.
std::vector<KernelSet> usable_paths();

/// Returns the set with this name, or the fastest for "auto".
KernelSet choose_path(std::string_view name);

}  // namespace infersweep::kernels::cpu
