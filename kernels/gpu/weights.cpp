#include "gpu/weights.hpp"

#include <algorithm>
#include <vector>

#include "base/numbers.hpp"
#include "kernels/int8.hpp"

namespace infersweep::kernels::gpu {
namespace {

bool is_int8(const WeightShape& shape) {
  return shape.format == WeightFormat::int8;
}

std::size_t depth_of(const WeightShape& shape) {
  return round_up(shape.columns, group_depth);
}

std::size_t row_bytes(const WeightShape& shape) {
  return depth_of(shape) * (is_int8(shape) ? 1 : sizeof(Bf16));
}

float* scales_of(const Weight& weight) {
  return reinterpret_cast<float*>(weight.data + weight.shape.rows * row_bytes(weight.shape));
}

void write_bf16(Queue& queue, std::byte* target, std::size_t depth, Rows<const Bf16> host) {
  const std::size_t bytes = host.count * depth * sizeof(Bf16);
  if (depth == static_cast<std::size_t>(host.width)) {
    queue.upload(target, host.data, bytes);
    return;
  }
  std::vector<Bf16> padded(host.count * depth);
  for (int row = 0; row < host.count; ++row) {
    std::copy_n(host.row(row), host.width, &padded[row * depth]);
  }
  queue.upload(target, padded.data(), bytes);
}

void write_int8(Queue& queue, std::byte* target, float* target_scales, std::size_t depth,
                Rows<const Bf16> host) {
  std::vector<std::uint8_t> bytes(host.count * depth, int8_offset);
  std::vector<float> scales(host.count);
  for (int row = 0; row < host.count; ++row) {
    const Bf16* values = host.row(row);
    const Int8Row quantiser({values, host.row(row + 1)});
    scales[row] = quantiser.scale();
    for (int first = 0; first < host.width; first += piece_values) {
      std::uint8_t* piece = &bytes[row * depth + int8_position(first)];
      for (int index = 0; index < std::min(piece_values, host.width - first); ++index) {
        piece[index] = quantiser.quantise(values[first + index], int8_offset);
      }
    }
  }
  queue.upload(target, bytes.data(), bytes.size());
  queue.upload(target_scales, scales.data(), scales.size() * sizeof(float));
}

}  // namespace

std::size_t weight_bytes(const WeightShape& shape) {
  return shape.rows * (row_bytes(shape) + (is_int8(shape) ? sizeof(float) : 0));
}

WeightView view_of(const Weight& weight) {
  return {.values = weight.data,
          .scales = is_int8(weight.shape) ? scales_of(weight) : nullptr,
          .bias = weight.bias,
          .rows = weight.shape.rows,
          .groups = divide_up(weight.shape.columns, group_depth)};
}

std::string kernel_for(std::string_view stem, WeightFormat format) {
  return std::string(stem) + (format == WeightFormat::int8 ? "_int8" : "_bf16");
}

void write_weight_rows(Queue& queue, const Weight& weight, int first_row, Rows<const Bf16> host) {
  std::byte* target = weight.data + first_row * row_bytes(weight.shape);
  if (is_int8(weight.shape)) {
    write_int8(queue, target, scales_of(weight) + first_row, depth_of(weight.shape), host);
  } else {
    write_bf16(queue, target, depth_of(weight.shape), host);
  }
}

}  // namespace infersweep::kernels::gpu
