#pragma once

#include "gpu/product_arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// One of our own kernels for a product.
struct ProductKernel {
  std::string_view stem;
  LinearBlock block;
  std::size_t shared_bytes;
  int warps = tile_block_warps;

  [[nodiscard]] int column_blocks(const WeightShape& shape) const;
};

inline constexpr ProductKernel gemv_kernel{"gemv", gemv_block, sizeof(GemvShared)};
inline constexpr ProductKernel wide_gemv_kernel{"wide_gemv", wide_gemv_block, sizeof(GemvShared)};
inline constexpr ProductKernel gemm_kernel{"gemm", gemm_block, gemm_shared_bytes};

inline constexpr int most_stream_rows = 128;

/// Returns the smallest streaming kernel that takes so many rows in a block, or else the largest.
ProductKernel stream_kernel(int rows, WeightFormat format);

/// Returns the output, with is_aligned set if that holds for so many features.
LinearOutput with_alignment(LinearOutput output, int features);

/// One launch of such a kernel.
struct Product {
  Rows<const Bf16> input;  ///< It is padded to whole groups. Its width is its stride.
  Weight weight;           ///< This is the first of the stack.
  Stack stack;
  int row_blocks;
  LinearOutput output;
  DepthSplit split{};  ///< Only the streaming kernels split the depth. No groups means no split.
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
