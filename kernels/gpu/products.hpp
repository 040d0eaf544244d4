#pragma once

#include "gpu/arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Our own kernels for a product, by the rows that they suit.
struct ProductKernel {
  const char* stem;
  LinearBlock block;
  std::size_t shared_bytes;
};

inline constexpr ProductKernel gemv_kernel{"gemv", gemv_block, sizeof(GemvShared)};
inline constexpr ProductKernel wide_gemv_kernel{"wide_gemv", wide_gemv_block, sizeof(GemvShared)};
inline constexpr ProductKernel gemm_kernel{"gemm", gemm_block, sizeof(GemmShared)};

/// One launch of such a kernel.
struct Product {
  Rows<const Bf16> input;  ///< It is padded to whole groups. Its width is its stride.
  Weight weight;           ///< This is the first of the stack.
  Stack stack;
  int row_blocks;
  LinearOutput output;
};

/// Launches products, on the chip's FP8 or FP4 instructions where it can.
class Products {
 public:
  Products() = default;

  /// Takes its scratch memory from `arena`.
  Products(const StepLimits& limits, std::vector<WeightFormat> narrow_formats, Arena& arena);

  /// Returns whether gemm_kernel would narrow this weight's inputs.
  [[nodiscard]] bool narrows(const WeightShape& shape) const;

  void launch(Queue& queue, const ProductKernel& kernel, const Product& product) const;

  /// Returns the input as it is, or if its rows are not whole groups, a padded copy. That lasts
  /// until the next call.
  [[nodiscard]] Rows<const Bf16> pad(Queue& queue, Rows<const Bf16> input) const;

 private:
  std::vector<WeightFormat> narrow_formats_;
  std::byte* narrowed_ = nullptr;
  Bf16* padded_ = nullptr;
};

}  // namespace infersweep::kernels::gpu
