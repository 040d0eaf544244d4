#pragma once

#include "cpu/kernel_set.hpp"
#include "kernels/device.hpp"
#include "platform/thread_pool.hpp"

namespace infersweep::kernels::cpu {

/// Each rate is the best of many trials on all threads, so that noise can only make a kernel's
/// share of it look smaller.
MeasuredRates measure_rates(const KernelSet& kernels, ThreadPool& pool,
                            std::span<const std::byte> memory);

}  // namespace infersweep::kernels::cpu
