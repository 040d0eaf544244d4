#include "cpu/packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/numbers.hpp"
#include "kernels/int8.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::kernels::cpu {
namespace {

constexpr int half_panel = panel_columns / 2;

/// Where one row of a weight lies: down one column of one panel.
class PackedRow {
 public:
  PackedRow(const Weight& weight, int row) : format_(weight.shape.format) {
    int column = row;
    if (weight.shape.gated) {
      const int features = weight.shape.rows / 2;
      const int feature = row % features;
      column =
          feature / half_panel * panel_columns + row / features * half_panel + feature % half_panel;
    }
    const PackedWeight packed = packed_layout(weight.shape);
    panel_ = weight.data + column / panel_columns * packed.panel_bytes;
    column_ = column % panel_columns;
    depth_ = packed.depth;
    if (weight.shape.format != WeightFormat::bf16) {
      scale_ = reinterpret_cast<float*>(weight.data + packed.scales_offset) + column;
    }
  }

  template <class Value>
  [[nodiscard]] Value* at(int index) const {
    constexpr int per_word = 4 / sizeof(Value);
    const int within = index % pass_features;
    const int pass_start = index - within;
    const int strip_values = std::min(pass_features, depth_ - pass_start) * strip_columns;
    return reinterpret_cast<Value*>(panel_) + pass_start * panel_columns +
           column_ / strip_columns * strip_values +
           (within / per_word * strip_columns + column_ % strip_columns) * per_word +
           index % per_word;
  }

  /// From the value `index` on, within one pass.
  template <class Value>
  void write_words(int index, const Value* values, int words) const {
    constexpr int per_word = 4 / sizeof(Value);
    Value* target = at<Value>(index);
    for (int word = 0; word < words; ++word) {
      std::memcpy(target + word * strip_columns * per_word, values + word * per_word, 4);
    }
  }

  [[nodiscard]] float& scale() const { return *scale_; }

  // In a coded format.

  [[nodiscard]] int group_words() const {
    return scale_group(format_) / (has_four_bits(format_) ? 8 : 4);
  }

  [[nodiscard]] std::uint32_t& code_word(int group, int word) const {
    return reinterpret_cast<std::uint32_t*>(group_row(group, word))[column_];
  }

  template <class Scale>
  [[nodiscard]] Scale& group_scale(int group) const {
    return reinterpret_cast<Scale*>(group_row(group, group_words()))[column_];
  }

 private:
  [[nodiscard]] std::byte* group_row(int group, int word) const {
    return panel_ + group * coded_group_bytes(format_) + word * panel_row_bytes;
  }

  WeightFormat format_;
  std::byte* panel_;
  int column_;
  int depth_;
  float* scale_ = nullptr;
};

/// The rotation of int8_input_group, which is its own inverse.
void rotate_groups(std::span<float> values) {
  for (std::size_t start = 0; start < values.size(); start += int8_input_group) {
    float* group = &values[start];
    _Pragma("GCC unroll 6") for (int distance = 1; distance < int8_input_group; distance *= 2) {
      for (int first = 0; first < int8_input_group; first += 2 * distance) {
        for (int low = first; low < first + distance; ++low) {
          const float sum = group[low] + group[low + distance];
          group[low + distance] = group[low] - group[low + distance];
          group[low] = sum;
        }
      }
    }
    for (int index = 0; index < int8_input_group; ++index) {
      group[index] *= int8_rotation_factor;
    }
  }
}

void pack_int8(const PackedRow& packed, const Bf16* values, int columns, int offset) {
  std::vector<float> rotated(round_up(columns, int8_input_group));
  std::transform(values, values + columns, rotated.begin(), to_float);
  rotate_groups(rotated);
  const Int8Row quantiser(rotated);
  packed.scale() = quantiser.scale();
  for (int start = 0; start < columns; start += int8_input_group) {
    std::array<std::uint8_t, int8_input_group> bytes{};
    for (int index = 0; index < int8_input_group; ++index) {
      bytes[index] = quantiser.quantise(rotated[start + index], offset);
    }
    packed.write_words(start, bytes.data(), int8_input_group / 4);
  }
}

void unpack_int8(const PackedRow& packed, int columns, int offset, float* values) {
  for (int start = 0; start < columns; start += int8_input_group) {
    std::array<float, int8_input_group> group{};
    for (int index = 0; index < int8_input_group; ++index) {
      const auto value = static_cast<std::int8_t>(*packed.at<std::uint8_t>(start + index) - offset);
      group[index] = static_cast<float>(value) * packed.scale();
    }
    rotate_groups(group);
    std::copy_n(group.begin(), std::min(int8_input_group, columns - start), values + start);
  }
}

void unpack_coded_row(const PackedRow& packed, const WeightShape& shape, float* values) {
  const int group_size = scale_group(shape.format);
  const int word_codes = group_size / packed.group_words();
  for (int column = 0; column < shape.columns; ++column) {
    const int group = column / group_size;
    const std::uint32_t word = packed.code_word(group, column % group_size / word_codes);
    const int shift = 16 * (column % 2) + column % word_codes / 2 * (32 / word_codes);
    const auto code = static_cast<std::uint8_t>(word >> shift);
    if (shape.format == WeightFormat::fp8) {
      values[column] = e4m3_to_float(code) * packed.group_scale<float>(group);
    } else if (shape.format == WeightFormat::int4) {
      values[column] = int4_to_float(code) * to_float(packed.group_scale<Bf16>(group));
    } else {
      const auto scale_of = shape.format == WeightFormat::nvfp4 ? e4m3_to_float : e8m0_to_float;
      values[column] = e2m1_to_float(code) * scale_of(packed.group_scale<std::uint8_t>(group));
    }
    values[column] *= packed.scale();
  }
}

}  // namespace

PackedWeight packed_layout(const WeightShape& shape) {
  const WeightFormat format = shape.format;
  PackedWeight packed{};
  packed.depth =
      round_up(shape.columns, format == WeightFormat::fp8 ? scale_group(format) : int8_input_group);
  packed.panels = divide_up(shape.rows, panel_columns);
  const std::size_t depth = packed.depth;
  packed.panel_bytes = is_coded(format)
                           ? depth / scale_group(format) * coded_group_bytes(format)
                           : depth * panel_columns * (format == WeightFormat::int8 ? 1 : 2);
  packed.scales_offset = packed.panels * packed.panel_bytes;
  const std::size_t scales = format == WeightFormat::bf16 ? 0 : packed.panels * panel_columns;
  packed.bytes = packed.scales_offset + scales * sizeof(float);
  return packed;
}

PackedCache packed_layout(const HeadLayout& heads, CacheFormat format) {
  PackedCache packed{};
  packed.padded_size = round_up(heads.head_size, 16);
  packed.panel_bytes = value_bytes(format) * packed.padded_size * page_tokens;
  packed.page_bytes = packed.panel_bytes * 2 * heads.kv_heads;
  return packed;
}

void pack_row(const Weight& weight, int row, const Bf16* values, int int8_offset) {
  const PackedRow packed(weight, row);
  const int columns = weight.shape.columns;
  if (weight.shape.format == WeightFormat::int8) {
    pack_int8(packed, values, columns, int8_offset);
    return;
  }
  for (int start = 0; start < columns; start += pass_features) {
    packed.write_words(start, values + start, std::min(pass_features, columns - start) / 2);
  }
  *packed.at<Bf16>(columns - 1) = values[columns - 1];
}

void pack_coded_row(const Weight& weight, int row, const CodedRows& source, int source_row) {
  const PackedRow packed(weight, row);
  const WeightFormat format = weight.shape.format;
  const std::uint8_t* codes = source.codes(source_row).data();
  const std::span<const float> scales = source.scales(source_row);
  const std::span<const std::uint8_t> scale_codes = source.scale_codes(source_row);
  const int groups = divide_up(weight.shape.columns, scale_group(format));
  for (int group = 0; group < groups; ++group) {
    for (int index = 0; index < packed.group_words(); ++index, codes += 4) {
      std::uint32_t word = 0;
      std::memcpy(&word, codes, sizeof word);
      packed.code_word(group, index) = separate_halves(word, has_four_bits(format));
    }
    if (is_fp4(format)) {
      packed.group_scale<std::uint8_t>(group) = scale_codes[group];
    } else if (format == WeightFormat::int4) {
      packed.group_scale<Bf16>(group) = to_bf16(scales[group]);
    } else {
      packed.group_scale<float>(group) = scales[group];
    }
  }
  packed.scale() = source.row_scale(source_row);
}

void unpack_row(const Weight& weight, int row, float* values, int int8_offset) {
  const PackedRow packed(weight, row);
  if (is_coded(weight.shape.format)) {
    unpack_coded_row(packed, weight.shape, values);
  } else if (weight.shape.format == WeightFormat::int8) {
    unpack_int8(packed, weight.shape.columns, int8_offset, values);
  } else {
    for (int column = 0; column < weight.shape.columns; ++column) {
      values[column] = to_float(*packed.at<Bf16>(column));
    }
  }
}

}  // namespace infersweep::kernels::cpu
