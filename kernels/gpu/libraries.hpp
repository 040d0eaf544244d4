#pragma once

// The work that vendors' libraries take over, because they use matrix units that our tiles do not.
// All pointers are addresses on the device, and every row starts at a multiple of 16 bytes.

#include <cstddef>
#include <cstdint>

namespace infersweep::kernels::gpu {

enum class Library {
  products,      ///< cuBLASLt or hipBLASLt takes a DenseProduct in bf16.
  fp8_products,  ///< cuBLASLt takes a DenseProduct in FP8.
  experts,       ///< CUTLASS takes a GroupedProduct.
  attention,     ///< cuDNN takes a DenseAttention.
};

inline constexpr Library all_libraries[] = {Library::products, Library::fp8_products,
                                            Library::experts, Library::attention};

/// A library's FP8 operand has a float scale for each 128 values of a row, laid out as
/// [depth / 128][rows]. The number of its rows is a multiple of this.
inline constexpr int fp8_row_multiple = 8;

/// output[rows][features] (+)= input[rows][depth] x weights[features][depth]^T
struct DenseProduct {
  const void* input;
  const void* weights;
  void* output;
  int rows;
  int features;
  int depth;
  int output_stride;
  bool accumulate = false;
  bool narrow_output = false;  ///< If set, the output is bf16. Otherwise it is float.

  // If these are null, the operands are bf16. Otherwise they are FP8.
  const float* input_scales = nullptr;
  const float* weight_scales = nullptr;
};

/// One FP8 product for each expert, with bf16 outputs. Expert e has the rows of input and output
/// from starts[e] up to starts[e + 1].
struct GroupedProduct {
  const void* input;
  const float* input_scales;  ///< They are followed by at least 128 floats that may be read.
  int input_rows;
  const void* weights;
  std::size_t weight_stride;   ///< It is in bytes.
  const float* weight_scales;  ///< [expert][depth / 128][features]
  void* output;
  const std::int32_t* starts;
  int experts;
  int features;
  int depth;
};

/// The heads of each token, in bf16. The strides are in values.
struct DenseHeads {
  void* data;
  int count;
  int size;
  int head_stride;
  int token_stride;
};

/// A library reads the lengths from the device, so that one compiled plan serves every prompt.
struct AttentionLengths {
  struct alignas(16) Entry {
    std::int32_t values[2];
  };

  Entry rows;
  Entry keys;

  /// These hold 0 and the number of values in the queries, keys, values and output.
  Entry extents[4];
};

/// Keys and values are followed by zeros, up to a multiple of this many tokens.
inline constexpr int dense_key_multiple = 256;

/// Causal attention of one sequence, whose last query sees all its keys.
struct DenseAttention {
  DenseHeads queries;
  DenseHeads keys;
  DenseHeads values;
  DenseHeads output;
  const AttentionLengths* lengths;
  int most_rows;
  int most_keys;
  float scale;
};

}  // namespace infersweep::kernels::gpu
