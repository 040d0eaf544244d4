#include "emulator/libraries.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "kernels/bf16.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::emulator {
namespace {

using kernels::Bf16;
using kernels::gpu::DenseHeads;

/// `scales` points at the row's first, and is null for bf16.
std::vector<float> operand_row(const void* rows, std::size_t row, int depth, const float* scales,
                               int scale_stride) {
  std::vector<float> values(depth);
  for (int index = 0; index < depth; ++index) {
    const std::size_t at = row * depth + index;
    values[index] = scales == nullptr
                        ? to_float(static_cast<const Bf16*>(rows)[at])
                        : kernels::e4m3_to_float(static_cast<const std::uint8_t*>(rows)[at]) *
                              scales[index / 128 * scale_stride];
  }
  return values;
}

void multiply(const kernels::gpu::DenseProduct& product, int input_scale_stride) {
  const auto scales_of = [](const float* scales, int row) {
    return scales == nullptr ? nullptr : scales + row;
  };
  std::vector<std::vector<float>> weights(product.features);
  for (int feature = 0; feature < product.features; ++feature) {
    weights[feature] = operand_row(product.weights, feature, product.depth,
                                   scales_of(product.weight_scales, feature), product.features);
  }
  for (int row = 0; row < product.rows; ++row) {
    const auto input = operand_row(product.input, row, product.depth,
                                   scales_of(product.input_scales, row), input_scale_stride);
    for (int feature = 0; feature < product.features; ++feature) {
      const auto sum = static_cast<float>(
          std::inner_product(input.begin(), input.end(), weights[feature].begin(), 0.0));
      const int at = row * product.output_stride + feature;
      if (product.narrow_output) {
        static_cast<Bf16*>(product.output)[at] = kernels::to_bf16(sum);
      } else {
        float& output = static_cast<float*>(product.output)[at];
        output = sum + (product.accumulate ? output : 0);
      }
    }
  }
}

Bf16* head_at(const DenseHeads& heads, int token, int head) {
  return static_cast<Bf16*>(heads.data) + (token * heads.token_stride + head * heads.head_stride);
}

}  // namespace

void compute(const kernels::gpu::DenseProduct& product) {
  if (product.input_scales != nullptr &&
      (product.rows % kernels::gpu::fp8_row_multiple != 0 ||
       product.features % kernels::gpu::fp8_row_multiple != 0 || product.depth % 128 != 0)) {
    throw std::runtime_error("the library has no FP8 product of such a shape");
  }
  multiply(product, product.rows);
}

void compute(const kernels::gpu::GroupedProduct& product) {
  for (int expert = 0; expert < product.experts; ++expert) {
    const int first = product.starts[expert];
    multiply(
        {.input = static_cast<const std::byte*>(product.input) + first * product.depth,
         .weights = static_cast<const std::byte*>(product.weights) + expert * product.weight_stride,
         .output = static_cast<Bf16*>(product.output) + first * product.features,
         .rows = product.starts[expert + 1] - first,
         .features = product.features,
         .depth = product.depth,
         .output_stride = product.features,
         .narrow_output = true,
         .input_scales = product.input_scales + first,
         .weight_scales =
             product.weight_scales + expert * product.features * (product.depth / 128)},
        product.input_rows);
  }
}

void compute(const kernels::gpu::DenseAttention& attention) {
  const kernels::gpu::AttentionLengths& lengths = *attention.lengths;
  const int rows = lengths.rows.values[0];
  const int keys = lengths.keys.values[0];
  if (rows > attention.most_rows || keys > attention.most_keys ||
      lengths.extents[1].values[1] != keys * attention.keys.token_stride ||
      lengths.extents[3].values[1] != rows * attention.output.token_stride) {
    throw std::runtime_error("the lengths do not suit the library's plan");
  }
  // Masked keys get no weight, but their values are still multiplied by that.
  constexpr int multiple = kernels::gpu::dense_key_multiple;
  std::vector<float> weights((keys + multiple - 1) / multiple * multiple);
  for (int query = 0; query < rows * attention.queries.count; ++query) {
    const int row = query / attention.queries.count;
    const int head = query % attention.queries.count;
    const int kv_head = head / (attention.queries.count / attention.keys.count);
    std::ranges::fill(weights, -INFINITY);
    for (int key = 0; key <= keys - rows + row; ++key) {
      const Bf16* own = head_at(attention.queries, row, head);
      weights[key] =
          attention.scale *
          std::inner_product(
              own, own + attention.queries.size, head_at(attention.keys, key, kv_head), 0.0F,
              std::plus(), [](Bf16 left, Bf16 right) { return to_float(left) * to_float(right); });
    }
    const float peak = std::ranges::max(weights);
    std::ranges::transform(weights, weights.begin(),
                           [=](float score) { return std::exp(score - peak); });
    const float total = std::reduce(weights.begin(), weights.end());
    for (int feature = 0; feature < attention.values.size; ++feature) {
      float sum = 0;
      for (int key = 0; key < std::ssize(weights); ++key) {
        sum += weights[key] * to_float(head_at(attention.values, key, kv_head)[feature]);
      }
      head_at(attention.output, row, head)[feature] = kernels::to_bf16(sum / total);
    }
  }
}

}  // namespace infersweep::emulator
