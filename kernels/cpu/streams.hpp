#pragma once

#include "cpu/kernel_set.hpp"

namespace infersweep::kernels::cpu {

/// Does Device::read_streams for one row.
void read_row_streams(const KernelSet& kernels, Rows<const float> streams, const StreamMix& mix,
                      int row, Rows<float> output);

}  // namespace infersweep::kernels::cpu
