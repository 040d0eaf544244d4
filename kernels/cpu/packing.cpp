#include "cpu/packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/numbers.hpp"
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
    if (weight.shape.format != WeightFormat::bf16) {
      scale_ = reinterpret_cast<float*>(weight.data + packed.scales_offset) + column;
    }
  }

  template <class Value>
  [[nodiscard]] Value* at(int index) const {
    constexpr int per_word = 4 / sizeof(Value);
    const std::size_t step = index / per_word;
    return reinterpret_cast<Value*>(panel_ + step * panel_row_bytes + column_ * 4) +
           index % per_word;
  }

  [[nodiscard]] float& scale() const { return *scale_; }

  // In a coded format.

  [[nodiscard]] int group_words() const { return scale_group(format_) / (is_fp4(format_) ? 8 : 4); }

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
  float* scale_ = nullptr;
};

void pack_int8(const PackedRow& packed, const Bf16* values, int columns, int offset) {
  const Int8Row quantiser({values, values + columns});
  packed.scale() = quantiser.scale();

  // Padding keeps the byte 0 even under an offset, since the inputs that meet it are zero.
  for (int start = 0; start < columns; start += int8_input_group) {
    std::array<std::uint8_t, int8_input_group> bytes{};
    const int count = std::min(int8_input_group, columns - start);
    for (int index = 0; index < count; ++index) {
      bytes[index] = quantiser.quantise(values[start + index], offset);
    }
    for (int index = 0; index < int8_input_group; index += 4) {
      std::memcpy(packed.at<std::uint8_t>(start + index), &bytes[index], 4);
    }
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
  for (int column = 0; column + 1 < columns; column += 2) {
    std::memcpy(packed.at<Bf16>(column), values + column, 2 * sizeof(Bf16));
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
      packed.code_word(group, index) = separate_halves(word, is_fp4(format));
    }
    if (is_fp4(format)) {
      packed.group_scale<std::uint8_t>(group) = scale_codes[group];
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
    return;
  }
  for (int column = 0; column < weight.shape.columns; ++column) {
    if (weight.shape.format == WeightFormat::int8) {
      const auto value = static_cast<std::int8_t>(*packed.at<std::uint8_t>(column) - int8_offset);
      values[column] = static_cast<float>(value) * packed.scale();
    } else {
      values[column] = to_float(*packed.at<Bf16>(column));
    }
  }
}

}  // namespace infersweep::kernels::cpu
