#pragma once

// This is the host's side of the weight layouts in layouts.hpp.

#include <string>

#include "gpu/layouts.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

std::size_t weight_bytes(const WeightShape& shape);
WeightView view_of(const Weight& weight);

/// "gemm" becomes "gemm_int8".
std::string kernel_for(std::string_view stem, WeightFormat format);
std::string kernel_for(std::string_view stem, CacheFormat format);

void write_weight_rows(Queue& queue, const Weight& weight, int first_row, Rows<const Bf16> host);
void write_coded_rows(Queue& queue, const Weight& weight, int first_row, const CodedRows& host);

}  // namespace infersweep::kernels::gpu
