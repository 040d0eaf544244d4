#pragma once

// These move weights into and out of the panel layout that kernel_set.hpp describes.

#include "cpu/kernel_set.hpp"
#include "kernels/coded_rows.hpp"

namespace infersweep::kernels::cpu {

PackedWeight packed_layout(const WeightShape& shape);
PackedCache packed_layout(const HeadLayout& heads, CacheFormat format);

/// Different rows may be packed by different threads.
void pack_row(const Weight& weight, int row, const Bf16* values, int int8_offset);
void pack_coded_row(const Weight& weight, int row, const CodedRows& source, int source_row);
void unpack_row(const Weight& weight, int row, float* values, int int8_offset);

}  // namespace infersweep::kernels::cpu
