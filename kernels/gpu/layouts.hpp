#pragma once

// This header says how weights and the KV cache lie in GPU memory. Host code and kernels share this
// header.

#include <cstddef>
#include <cstdint>

#include "kernels/layer_views.hpp"

namespace infersweep::kernels::gpu {

/// Sixteen bytes, usually eight bf16: what a lane moves in one access.
struct alignas(16) Piece {
  std::uint32_t words[4];
};

/// Eight FP8 values, or sixteen of FP4.
struct alignas(8) HalfPiece {
  std::uint32_t words[2];
};

inline constexpr int piece_values = 8;
inline constexpr int piece_floats = 4;

/// A matrix tile multiplies `tile_size` rows by as many, over `slab_depth` values.
inline constexpr int tile_size = 16;
inline constexpr int slab_depth = 32;
inline constexpr int slab_row_pieces = slab_depth / piece_values;

/// A slab is any number of rows of `slab_depth` values. This gives the index of one of its pieces.
/// Each row's pieces are reordered so that the lanes of a tile read different memory banks, whether
/// they take rows in order or in the order of tile::chained_row.
constexpr int slab_index(int row, int piece) {
  const int twist = ((row >> 1) & 3) ^ ((row >> 2) & 2);
  return row * slab_row_pieces + (piece ^ twist);
}

// Weights are plain rows, padded with zeros to whole groups. In a coded format those are groups of
// `coded_depth`, and all rows' group scales follow. Last, in every format but bf16, comes a float
// scale for each row.

inline constexpr int group_depth = 2 * slab_depth;
inline constexpr int coded_depth = 2 * group_depth;

struct WeightView {
  std::byte* values;
  std::byte* group_scales;
  float* scales;      ///< [rows], or null.
  const float* bias;  ///< [rows], or null.
  int rows;
  int groups;  ///< Each row has this many groups of group_depth values.

  [[nodiscard]] constexpr int coded_groups() const { return (groups + 1) >> 1; }

  /// Moves the view to a matrix of a stack, as WeightStack::at does.
  constexpr void advance(int index, int place, std::size_t stride) {
    const std::size_t bytes = place * stride;
    values += bytes;
    group_scales += bytes;
    scales += scales == nullptr ? 0 : bytes / sizeof(float);
    bias += bias == nullptr ? 0 : index * rows;
  }
};

// These return the bytes of the codes and of the scales of `coded_depth` values.

constexpr int coded_group_bytes(WeightFormat format) {
  return has_four_bits(format) ? coded_depth / 2 : coded_depth;
}

constexpr int coded_scale_bytes(WeightFormat format) {
  return coded_depth / scale_group(format) * scale_bytes(format);
}

/// Returns the bytes of `group_depth` weights, without their scales.
constexpr int group_bytes(WeightFormat format) {
  return format == WeightFormat::bf16 ? 2 * group_depth : coded_group_bytes(format) / 2;
}

/// Returns where a code lies, after separate_halves().
constexpr int code_position(int index, int word_codes) {
  const int offset = index % word_codes;
  return index - offset + offset % 2 * (word_codes / 2) + offset / 2;
}

/// Minus zero is NaN to the FP8 instructions of some chips, so no operand of theirs may hold it.
constexpr std::uint8_t unsigned_zero(std::uint8_t code) {
  return code == 0x80U ? 0 : code;
}

/// This is added to each INT4 code, which flips its top bit.
inline constexpr int int4_offset = 8;

/// Unpacking floats needs scales below two. Those of FP8 and MXFP4 are stored relative to their
/// row's largest. Those of NVFP4 are divided by this as they are unpacked.
inline constexpr float nvfp4_headroom = 512;

/// Returns what the scale of a weight's row includes to make up for that.
constexpr float unpacked_gain(WeightFormat format) {
  return format == WeightFormat::nvfp4 ? nvfp4_headroom : 1;
}

/// Returns where an int8 value lies in its row. Sixteen bytes hold the same piece of both slabs of
/// a group, so that a lane still loads a whole Piece.
constexpr int int8_position(int column) {
  const int piece = column % slab_depth / piece_values;
  const int slab = column % group_depth / slab_depth;
  return column / group_depth * group_depth + (2 * piece + slab) * piece_values +
         column % piece_values;
}

/// This is added to each int8 value, because unsigned bytes are cheaper to convert.
inline constexpr int int8_offset = 128;

// A page of the KV cache holds each head in turn, in the form that tiles read: its keys as slabs of
// one row per token, then its values as one slab with a row per feature and a column per token.
// A token's key is zero past the head size. A page's values are zero past its last token. In FP8
// each piece is a HalfPiece, as it is in the plain rows of a TokenCache.

inline constexpr int page_tokens = slab_depth;
inline constexpr int max_head_size = 256;

constexpr int padded_head_size(int size) {
  if (size <= 64) {
    return 64;
  }
  return size <= 128 ? 128 : max_head_size;
}

/// Returns the number of pieces in one head's keys in one page. Its values take as many.
constexpr int page_key_pieces(int padded_size) {
  return padded_size * slab_row_pieces;
}

constexpr std::size_t head_page_bytes(int head_size, CacheFormat format) {
  return 2 * value_bytes(format) * page_tokens * padded_head_size(head_size);
}

/// These return offsets in values from the start of a head's part of a page.
constexpr int key_offset(int token, int feature) {
  const int row = feature / slab_depth * page_tokens + token;
  return slab_index(row, feature % slab_depth / piece_values) * piece_values +
         feature % piece_values;
}

constexpr int value_offset(int token, int feature, int padded_size) {
  const int piece = page_key_pieces(padded_size) + slab_index(feature, token / piece_values);
  return piece * piece_values + token % piece_values;
}

}  // namespace infersweep::kernels::gpu
