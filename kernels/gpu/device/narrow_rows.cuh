#pragma once

// Turns a row of inputs into a coded format, to the same bytes as CodedRows::encode.

#include "gpu/device/codes.cuh"
#include "gpu/device/reduce.cuh"
#include "gpu/product_arguments.hpp"
#include "kernels/group_scales.hpp"

namespace infersweep::kernels::gpu {

/// As the bits of a float. Magnitudes are ordered like their bits, and this way a NaN wins.
GPU_FUNCTION std::uint32_t largest_magnitude(const Piece& values) {
  std::uint32_t largest = 0;
  GPU_UNROLL
  for (const std::uint32_t word : values.words) {
    largest = larger(largest, larger(word & 0x7FFF0000U, word << 16U & 0x7FFF0000U));
  }
  return largest;
}

template <WeightFormat Format>
GPU_FUNCTION void store_codes(const Piece& values, float factor, std::uint32_t* words) {
  constexpr int word_codes = is_fp4(Format) ? 8 : 4;
  GPU_UNROLL
  for (int first = 0; first < piece_values; first += word_codes) {
    std::uint32_t word = 0;
    GPU_UNROLL
    for (int index = 0; index < word_codes; ++index) {
      const float value = value_in(values, first + index) * factor;
      const std::uint32_t code = is_fp4(Format) ? to_e2m1(value) : unsigned_zero(to_e4m3(value));
      word |= code << (32 / word_codes * code_position(index, word_codes));
    }
    words[first / word_codes] = word;
  }
}

/// A plain block for each row, and in each round a thread for each piece.
template <WeightFormat Format>
GPU_FUNCTION void narrow_row(const NarrowArguments& arguments) {
  constexpr int group_pieces = scale_group(Format) / piece_values;
  const WeightView& output = arguments.inputs;
  const std::size_t row = block_index();
  const Piece* input = arguments.linear.input + row * arguments.linear.input_stride;
  const int given_pieces = output.groups * group_depth / piece_values;
  const int pieces = output.coded_groups() * coded_depth / piece_values;
  const auto keep_larger = [](std::uint32_t left, std::uint32_t right) {
    return larger(left, right);
  };

  std::uint32_t row_largest = 0;
  for (int at = thread_index(); at < given_pieces; at += plain_block_threads) {
    row_largest = larger(row_largest, largest_magnitude(input[at]));
  }
  row_largest = reduce_block(row_largest, plain_block_threads, keep_larger);
  const float row_scale = choose_row_scale(Format, __builtin_bit_cast(float, row_largest));
  if (thread_index() == 0) {
    output.scales[row] = row_scale;
  }

  for (int first = warp_index() * lanes; first < pieces; first += plain_block_threads) {
    const int at = first + lane_index();
    const Piece values = at < given_pieces ? input[at] : Piece{};
    const std::uint32_t largest =
        reduce_lanes<group_pieces>(largest_magnitude(values), keep_larger);
    const GroupScale scale =
        choose_group_scale(Format, __builtin_bit_cast(float, largest), row_scale);
    if (at >= pieces) {
      continue;
    }
    const std::size_t index = row * pieces + at;
    store_codes<Format>(
        values, scale.inverse(),
        reinterpret_cast<std::uint32_t*>(output.values) + index * (is_fp4(Format) ? 1 : 2));
    if (at % group_pieces == 0 && is_fp4(Format)) {
      output.group_scales[index / group_pieces] = static_cast<std::byte>(scale.code);
    } else if (at % group_pieces == 0) {
      reinterpret_cast<float*>(output.group_scales)[index / group_pieces] = scale.value;
    }
  }
}

}  // namespace infersweep::kernels::gpu
