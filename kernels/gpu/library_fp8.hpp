#pragma once

#include "gpu/product_arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Returns whether a library's FP8 product may take this weight.
bool suits_fp8_library(const WeightShape& shape);

/// The memory for the operands of a library's FP8 product, and the kernel that fills it.
class LibraryFp8 {
 public:
  LibraryFp8() = default;

  /// Takes room for so many input values and weights, padded to whole groups, from `arena`.
  LibraryFp8(std::size_t input_values, std::size_t weights, Arena& arena);

  /// Returns the operand that has so many rows for this weight.
  [[nodiscard]] Fp8Operand operand(int rows, const WeightShape& shape) const;
  [[nodiscard]] const float* weight_scales() const { return weight_scales_; }

  /// Fills arguments.operand as the arguments' fields up to `glu` say, and lays out the weights'
  /// scales.
  void prepare(Queue& queue, LibraryFp8Arguments arguments, const WeightStack& weights) const;

 private:
  std::byte* codes_ = nullptr;
  float* input_scales_ = nullptr;
  float* weight_scales_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
