#include "gpu/weights.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/numbers.hpp"
#include "kernels/coded_rows.hpp"
#include "kernels/int8.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::kernels::gpu {
namespace {

bool is_int8(const WeightShape& shape) {
  return shape.format == WeightFormat::int8;
}

std::size_t depth_of(const WeightShape& shape) {
  return round_up(shape.columns, group_depth);
}

std::size_t row_bytes(const WeightShape& shape) {
  if (is_coded(shape.format)) {
    return divide_up(shape.columns, coded_depth) * coded_group_bytes(shape.format);
  }
  return depth_of(shape) * (is_int8(shape) ? 1 : sizeof(Bf16));
}

std::size_t row_scale_bytes(const WeightShape& shape) {
  const int groups = is_coded(shape.format) ? divide_up(shape.columns, coded_depth) : 0;
  return groups * coded_scale_bytes(shape.format);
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
  std::vector<float> values(host.width);
  for (int row = 0; row < host.count; ++row) {
    std::transform(host.row(row), host.row(row + 1), values.begin(), to_float);
    const Int8Row quantiser(values);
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

void pack_codes(WeightFormat format, std::span<const std::uint8_t> codes, std::uint32_t* words) {
  std::memcpy(words, codes.data(), codes.size());
  if (format == WeightFormat::fp8) {
    std::ranges::transform(codes, reinterpret_cast<std::uint8_t*>(words), unsigned_zero);
  }
  for (std::uint32_t& word : std::span(words, codes.size() / sizeof(std::uint32_t))) {
    word = separate_halves(word, has_four_bits(format));
    word ^= format == WeightFormat::int4 ? int4_offset * 0x11111111U : 0;
  }
}

/// Returns the factor that it takes out of them.
float pack_group_scales(const CodedRows& host, int row, std::uint8_t* target) {
  if (host.format() == WeightFormat::fp8) {
    const std::span<const float> scales = host.scales(row);
    const float largest =
        std::abs(std::ranges::max(scales, {}, [](float one) { return std::abs(one); }));
    std::ranges::transform(scales, reinterpret_cast<float*>(target),
                           [=](float scale) { return largest == 0 ? 0 : scale / largest; });
    return largest;
  }
  if (host.format() == WeightFormat::int4) {
    std::ranges::transform(host.scales(row), reinterpret_cast<Bf16*>(target), to_bf16);
    return 1;
  }
  const std::span<const std::uint8_t> codes = host.scale_codes(row);
  if (host.format() == WeightFormat::nvfp4) {
    std::ranges::copy(codes, target);
    return unpacked_gain(WeightFormat::nvfp4);
  }
  constexpr int one = 127;
  const std::uint8_t largest = std::ranges::max(codes);
  std::ranges::transform(codes, target, [=](int code) {
    return static_cast<std::uint8_t>(std::max(code - largest + one, 0));
  });
  return e8m0_to_float(largest);
}

}  // namespace

std::size_t weight_bytes(const WeightShape& shape) {
  const std::size_t own_scale_bytes = shape.format == WeightFormat::bf16 ? 0 : sizeof(float);
  return shape.rows * (row_bytes(shape) + row_scale_bytes(shape) + own_scale_bytes);
}

WeightView view_of(const Weight& weight) {
  const WeightShape& shape = weight.shape;
  std::byte* group_scales = weight.data + shape.rows * row_bytes(shape);
  auto* scales = reinterpret_cast<float*>(group_scales + shape.rows * row_scale_bytes(shape));
  return {.values = weight.data,
          .group_scales = group_scales,
          .scales = shape.format == WeightFormat::bf16 ? nullptr : scales,
          .bias = weight.bias,
          .rows = shape.rows,
          .groups = divide_up(shape.columns, group_depth)};
}

std::string kernel_for(std::string_view stem, WeightFormat format) {
  return std::string(stem) + "_" + name_of(format);
}

std::string kernel_for(std::string_view stem, CacheFormat format) {
  return std::string(stem) + (format == CacheFormat::fp8 ? "_fp8" : "_bf16");
}

void write_coded_rows(Queue& queue, const Weight& weight, int first_row, const CodedRows& host) {
  const std::size_t code_bytes = row_bytes(weight.shape);
  const std::size_t scale_bytes = row_scale_bytes(weight.shape);
  const std::size_t row_words = code_bytes / sizeof(std::uint32_t);
  std::vector<std::uint32_t> words(host.count() * row_words);
  std::vector<std::uint8_t> group_scales(host.count() * scale_bytes);
  std::vector<float> scales(host.count());
  for (int row = 0; row < host.count(); ++row) {
    pack_codes(host.format(), host.codes(row), &words[row * row_words]);
    scales[row] =
        host.row_scale(row) * pack_group_scales(host, row, &group_scales[row * scale_bytes]);
  }
  const WeightView view = view_of(weight);
  queue.upload(view.values + first_row * code_bytes, words.data(), host.count() * code_bytes);
  queue.upload(view.group_scales + first_row * scale_bytes, group_scales.data(),
               group_scales.size());
  queue.upload(view.scales + first_row, scales.data(), scales.size() * sizeof(float));
}

void write_weight_rows(Queue& queue, const Weight& weight, int first_row, Rows<const Bf16> host) {
  std::byte* target = weight.data + first_row * row_bytes(weight.shape);
  if (is_int8(weight.shape)) {
    write_int8(queue, target, view_of(weight).scales + first_row, depth_of(weight.shape), host);
  } else {
    write_bf16(queue, target, depth_of(weight.shape), host);
  }
}

}  // namespace infersweep::kernels::gpu
