#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/views.hpp"

namespace infersweep::kernels {

const char* name_of(WeightFormat format);

/// Returns the bytes of a weight, with its share of the scales that the format cannot do without.
double bytes_per_weight(WeightFormat format);

/// Returns whether these columns of a coded matrix can be one of their own, each of whose groups
/// still has a single scale.
bool keeps_groups(WeightFormat format, int first, int columns);

/// Moves a word's even codes to its low half and its odd ones to its high half, so that one shift
/// makes a pair of bf16.
constexpr std::uint32_t separate_halves(std::uint32_t word, bool has_nibbles) {
  const auto swap_bits = [&](std::uint32_t mask, unsigned distance) {
    const std::uint32_t differences = (word ^ word >> distance) & mask;
    word ^= differences ^ differences << distance;
  };
  if (has_nibbles) {
    swap_bits(0x00F000F0, 4);
  }
  swap_bits(0x0000FF00, 8);
  return word;
}

/// Rows of a coded matrix in host memory: what every checkpoint format is read into, and what
/// a device packs. A weight is its code's value, times its group's scale, times its row's.
class CodedRows {
 public:
  /// All codes are zero and all row scales one. Rows are padded to a multiple of 128 columns.
  CodedRows(WeightFormat format, int count, int columns);

  [[nodiscard]] WeightFormat format() const { return format_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int columns() const { return columns_; }

  /// A 4-bit format has the even column in the low half of each byte.
  [[nodiscard]] std::span<std::uint8_t> codes(int row) { return row_of(codes_, row); }
  [[nodiscard]] std::span<const std::uint8_t> codes(int row) const { return row_of(codes_, row); }

  /// Returns the groups' scales in FP8 and INT4. Those of INT4 must be exact in bf16.
  [[nodiscard]] std::span<float> scales(int row) { return row_of(scales_, row); }
  [[nodiscard]] std::span<const float> scales(int row) const { return row_of(scales_, row); }

  /// Returns the groups' scales in FP4: E4M3 for NVFP4, and E8M0 for MXFP4.
  [[nodiscard]] std::span<std::uint8_t> scale_codes(int row) { return row_of(scale_codes_, row); }
  [[nodiscard]] std::span<const std::uint8_t> scale_codes(int row) const {
    return row_of(scale_codes_, row);
  }

  [[nodiscard]] float& row_scale(int row) { return row_scales_[row]; }
  [[nodiscard]] float row_scale(int row) const { return row_scales_[row]; }

  /// Scales each group to its largest value. One that is not finite makes the row's scale NaN.
  void encode(int row, const Bf16* values);
  void decode(int row, float* values) const;
  [[nodiscard]] std::vector<Bf16> decode_all() const;

  /// Returns the same weights in some of the columns, which must pass keeps_groups.
  [[nodiscard]] CodedRows slice(int first, int columns) const;

 private:
  template <class Vector>
  auto row_of(Vector& all, int row) const -> decltype(std::span(all)) {
    const std::size_t size = all.size() / count_;
    return std::span(all).subspan(row * size, size);
  }

  /// Stores a group's scale, and returns what its values are multiplied by to become codes.
  float choose_scale(int row, int group, float largest);

  WeightFormat format_;
  int count_;
  int columns_;
  std::vector<std::uint8_t> codes_;
  std::vector<float> scales_;
  std::vector<std::uint8_t> scale_codes_;
  std::vector<float> row_scales_;
};

}  // namespace infersweep::kernels
