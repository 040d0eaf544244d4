#pragma once

// Prepares the operands of a library's FP8 product. Our codes are in an order of their own within
// each word, which no dot product notices as long as both sides have it.

#include "gpu/device/narrow_rows.cuh"
#include "gpu/device/outputs.cuh"

namespace infersweep::kernels::gpu {

GPU_FUNCTION Piece load_library_input(const LibraryFp8Arguments& arguments, int row, int piece) {
  const Rows<const Bf16>& input = arguments.input;
  const bool is_gated = arguments.gated_rows != nullptr;
  const int pieces = input.width / piece_values >> (is_gated ? 1 : 0);
  if (row >= input.count || piece >= pieces) {
    return {};
  }
  const Piece* source = reinterpret_cast<const Piece*>(input.row(row)) + piece;
  Piece values = *source;
  if (is_gated) {
    const Piece ups = source[pieces];
    GPU_UNROLL
    for (int word = 0; word < 4; ++word) {
      values.words[word] = pack_bf16(
          activate(arguments.glu, low_bf16(values.words[word]), low_bf16(ups.words[word])),
          activate(arguments.glu, high_bf16(values.words[word]), high_bf16(ups.words[word])));
    }
  }
  return values;
}

GPU_FUNCTION void narrow_library_input(const LibraryFp8Arguments& arguments) {
  constexpr int group_pieces = coded_depth / piece_values;
  const Fp8Operand& operand = arguments.operand;
  const int row_pieces = operand.groups * group_pieces;
  const int task = block_index() * plain_block_threads + thread_index();
  const int row = task / row_pieces;
  const int piece = task % row_pieces;
  const bool exists =
      row < (arguments.gated_rows == nullptr ? arguments.rows : *arguments.gated_rows);
  const Piece values = exists ? load_library_input(arguments, row, piece) : Piece{};
  const std::uint32_t largest = reduce_lanes<group_pieces>(
      largest_magnitude(values),
      [](std::uint32_t left, std::uint32_t right) { return larger(left, right); });
  if (!exists) {
    return;
  }
  const GroupScale scale =
      choose_group_scale(WeightFormat::fp8, __builtin_bit_cast(float, largest), 1);
  HalfPiece codes;
  store_codes<WeightFormat::fp8>(values, scale.inverse(), codes.words);
  const auto store = [&](std::size_t place) {
    copy_words(reinterpret_cast<HalfPiece*>(operand.codes)[place * row_pieces + piece], codes);
    if (piece % group_pieces == 0) {
      operand.scales[static_cast<std::size_t>(piece / group_pieces) * operand.rows + place] =
          scale.value;
    }
  };
  if (arguments.places.data == nullptr) {
    store(row);
  }
  for (int index = 0; index < arguments.places.width; ++index) {
    if (const int place = arguments.places.row(row)[index]; place >= 0) {
      store(place);
    }
  }
}

/// Ours are relative to a scale for the whole row, and lie row by row.
GPU_FUNCTION void lay_out_library_scales(const LibraryFp8Arguments& arguments) {
  WeightView weight = arguments.weight;
  const int groups = weight.coded_groups();
  const int batches = (groups + library_scale_batch - 1) / library_scale_batch;
  const int task = (block_index() - arguments.input_blocks) * plain_block_threads + thread_index();
  const int row = task % weight.rows;
  const int first = task / weight.rows % batches * library_scale_batch;
  const int matrix = task / weight.rows / batches;
  if (matrix >= arguments.matrices) {
    return;
  }
  weight.advance(matrix, matrix, arguments.weight_stride);
  const float* source =
      reinterpret_cast<const float*>(weight.group_scales) + static_cast<std::size_t>(row) * groups;
  float scales[library_scale_batch];
  GPU_UNROLL
  for (int index = 0; index < library_scale_batch; ++index) {
    scales[index] = source[smaller(first + index, groups - 1)] * weight.scales[row];
  }
  GPU_UNROLL
  for (int index = 0; index < library_scale_batch; ++index) {
    if (first + index < groups) {
      const std::size_t group = matrix * groups + first + index;
      arguments.weight_scales[group * weight.rows + row] = scales[index];
    }
  }
}

}  // namespace infersweep::kernels::gpu
