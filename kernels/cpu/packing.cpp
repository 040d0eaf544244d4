#include "cpu/packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/numbers.hpp"
#include "kernels/int8.hpp"

namespace infersweep::kernels::cpu {
namespace {

constexpr int half_panel = panel_columns / 2;

/// Where one row of a weight lies: down one column of one panel.
class PackedRow {
 public:
  PackedRow(const Weight& weight, int row) {
    int column = row;
    if (weight.shape.gated) {
      const int features = weight.shape.rows / 2;
      const int feature = row % features;
      column =
          feature / half_panel * panel_columns + row / features * half_panel + feature % half_panel;
    }
    const PackedWeight packed = packed_layout(weight.shape);
    first_word_ =
        weight.data + column / panel_columns * packed.panel_bytes + column % panel_columns * 4;
    if (weight.shape.format == WeightFormat::int8) {
      scale_ = reinterpret_cast<float*>(weight.data + packed.scales_offset) + column;
    }
  }

  template <class Value>
  [[nodiscard]] Value* at(int index) const {
    constexpr int per_word = 4 / sizeof(Value);
    const std::size_t step = index / per_word;
    return reinterpret_cast<Value*>(first_word_ + step * panel_row_bytes) + index % per_word;
  }

  [[nodiscard]] float& scale() const { return *scale_; }

 private:
  std::byte* first_word_;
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

}  // namespace

PackedWeight packed_layout(const WeightShape& shape) {
  const bool is_int8 = shape.format == WeightFormat::int8;
  PackedWeight packed{};
  packed.depth = round_up(shape.columns, int8_input_group);
  packed.panels = divide_up(shape.rows, panel_columns);
  packed.panel_bytes = static_cast<std::size_t>(packed.depth) * panel_columns * (is_int8 ? 1 : 2);
  packed.scales_offset = packed.panels * packed.panel_bytes;
  packed.bytes =
      packed.scales_offset + (is_int8 ? packed.panels * sizeof(float) * panel_columns : 0);
  return packed;
}

PackedCache packed_layout(const HeadLayout& heads) {
  PackedCache packed{};
  packed.padded_size = round_up(heads.head_size, 16);
  packed.panel_bytes = sizeof(Bf16) * packed.padded_size * page_tokens;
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

void unpack_row(const Weight& weight, int row, float* values, int int8_offset) {
  const PackedRow packed(weight, row);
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
