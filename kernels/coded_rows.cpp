#include "kernels/coded_rows.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/numbers.hpp"
#include "kernels/group_scales.hpp"

namespace infersweep::kernels {
namespace {

constexpr int widest_group = scale_group(WeightFormat::fp8);

/// Magnitudes are ordered like their bits, and this way a NaN wins.
float largest_magnitude(const Bf16* values, int count) {
  std::int16_t largest = 0;
  for (int index = 0; index < count; ++index) {
    largest = std::max(largest, static_cast<std::int16_t>(values[index].bits & 0x7FFFU));
  }
  return to_float(Bf16{static_cast<std::uint16_t>(largest)});
}

}  // namespace

const char* name_of(WeightFormat format) {
  constexpr std::array names = {"bf16", "int8", "fp8", "nvfp4", "mxfp4", "int4"};
  return names.at(static_cast<std::size_t>(format));
}

double bytes_per_weight(WeightFormat format) {
  if (has_four_bits(format)) {
    return 0.5 + static_cast<double>(scale_bytes(format)) / scale_group(format);
  }
  return format == WeightFormat::bf16 ? 2 : 1;
}

bool keeps_groups(WeightFormat format, int first, int columns) {
  const int offset = first % scale_group(format);
  return offset == 0 || (offset % 2 == 0 && offset + columns <= scale_group(format));
}

CodedRows::CodedRows(WeightFormat format, int count, int columns)
    : format_(format), count_(count), columns_(columns), row_scales_(count, 1) {
  const std::size_t weights = static_cast<std::size_t>(count) * round_up(columns, widest_group);
  codes_.resize(has_four_bits(format) ? weights / 2 : weights);
  if (is_fp4(format)) {
    scale_codes_.resize(weights / scale_group(format));
  } else {
    scales_.resize(weights / scale_group(format));
  }
}

float CodedRows::choose_scale(int row, int group, float largest) {
  const GroupScale scale = choose_group_scale(format_, largest, row_scales_[row]);
  if (is_fp4(format_)) {
    scale_codes(row)[group] = scale.code;
  } else {
    scales(row)[group] = scale.value;
  }
  return scale.inverse();
}

void CodedRows::encode(int row, const Bf16* values) {
  row_scales_[row] = choose_row_scale(format_, largest_magnitude(values, columns_));
  if (std::isnan(row_scales_[row])) {
    return;
  }

  const int group = scale_group(format_);
  std::uint8_t* target = codes(row).data();
  for (int first = 0; first < columns_; first += widest_group) {
    std::array<float, widest_group> scaled{};
    for (int at = 0; at < widest_group && first + at < columns_; at += group) {
      const Bf16* source = values + first + at;
      const int count = std::min(group, columns_ - first - at);
      const float factor =
          choose_scale(row, (first + at) / group, largest_magnitude(source, count));
      std::transform(source, source + count, &scaled[at],
                     [=](Bf16 value) { return to_float(value) * factor; });
    }
    if (format_ == WeightFormat::fp8) {
      std::ranges::transform(scaled, target + first, [](float value) { return to_e4m3(value); });
      continue;
    }
    std::array<std::uint8_t, widest_group> nibbles{};
    if (format_ == WeightFormat::int4) {
      std::ranges::transform(scaled, nibbles.begin(), [](float value) { return to_int4(value); });
    } else {
      std::ranges::transform(scaled, nibbles.begin(), [](float value) { return to_e2m1(value); });
    }
    for (int pair = 0; pair < widest_group / 2; ++pair) {
      target[first / 2 + pair] = nibbles[2 * pair] | nibbles[2 * pair + 1] << 4U;
    }
  }
}

void CodedRows::decode(int row, float* values) const {
  const std::span<const std::uint8_t> source = codes(row);
  const int group = scale_group(format_);
  for (int first = 0; first < columns_; first += group) {
    const int end = std::min(first + group, columns_);
    if (format_ == WeightFormat::fp8) {
      const float scale = scales(row)[first / group] * row_scales_[row];
      for (int column = first; column < end; ++column) {
        values[column] = e4m3_to_float(source[column]) * scale;
      }
      continue;
    }
    const bool is_integer = format_ == WeightFormat::int4;
    const auto scale_of = format_ == WeightFormat::nvfp4 ? e4m3_to_float : e8m0_to_float;
    const float scale =
        is_integer ? scales(row)[first / group] : scale_of(scale_codes(row)[first / group]);
    for (int column = first; column < end; ++column) {
      const std::uint8_t code = source[column / 2] >> (4 * (column % 2));
      const float value = is_integer ? int4_to_float(code) : e2m1_to_float(code);
      values[column] = value * scale * row_scales_[row];
    }
  }
}

std::vector<Bf16> CodedRows::decode_all() const {
  std::vector<float> row(columns_);
  std::vector<Bf16> values(row.size() * count_);
  for (int index = 0; index < count_; ++index) {
    decode(index, row.data());
    std::ranges::transform(row, &values[index * row.size()], to_bf16);
  }
  return values;
}

CodedRows CodedRows::slice(int first, int columns) const {
  CodedRows part(format_, count_, columns);
  const int per_byte = has_four_bits(format_) ? 2 : 1;
  const int first_group = first / scale_group(format_);
  const int groups = divide_up(columns, scale_group(format_));
  for (int row = 0; row < count_; ++row) {
    std::copy_n(&codes(row)[first / per_byte], divide_up(columns, per_byte),
                part.codes(row).begin());
    if (is_fp4(format_)) {
      std::copy_n(&scale_codes(row)[first_group], groups, part.scale_codes(row).begin());
    } else {
      std::copy_n(&scales(row)[first_group], groups, part.scales(row).begin());
    }
  }
  part.row_scales_ = row_scales_;
  return part;
}

}  // namespace infersweep::kernels
