#include "weights/stored_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "kernels/minifloats.hpp"

namespace infersweep::weights {
namespace {

using kernels::Bf16;
using kernels::WeightFormat;

/// A grid of scales over one matrix.
struct ScaleShape {
  int rows;
  int columns;
  int rows_covered;  ///< By each.
};

ScaleShape scale_shape(const StoredMatrix& matrix) {
  switch (matrix.encoding->grid) {
    case ScaleGrid::tensor:
      return {1, 1, matrix.rows};
    case ScaleGrid::row:
      return {matrix.rows, 1, 1};
    case ScaleGrid::block:
      return {divide_up(matrix.rows, fp8_block), divide_up(matrix.columns, fp8_block), fp8_block};
    case ScaleGrid::mx:
      return {matrix.rows, divide_up(matrix.columns, mx_group), 1};
    case ScaleGrid::group:
      break;
  }
  return {matrix.rows, matrix.columns / matrix.encoding->group_columns(), 1};
}

/// The rows `first` to `last` of one matrix in a tensor.
template <class Element>
class RowRange {
 public:
  RowRange(TensorSource& source, const std::string& name, std::uint64_t earlier_rows, int first,
           int last, int width)
      : first_(first), width_(width), values_(width_ * (last - first + 1)) {
    source.read({.name = name}, (earlier_rows + first) * width, std::span(values_));
  }

  [[nodiscard]] std::span<const Element> row(int index) const {
    return std::span(values_).subspan((index - first_) * width_, width_);
  }

  /// Whether any value is one that the format does not allow. It has no early exit, to vectorise.
  template <class Test>
  [[nodiscard]] bool any(Test is_bad) const {
    return std::ranges::count_if(values_, is_bad) > 0;
  }

  std::vector<Element> release() && { return std::move(values_); }

 private:
  int first_;
  std::size_t width_;
  std::vector<Element> values_;
};

void refuse_if(bool is_bad, const std::string& tensor) {
  if (is_bad) {
    fail("the tensor {} is damaged: it holds a value that is not finite, or a negative scale",
         tensor);
  }
}

bool is_bad_scale(float scale) {
  return !std::isfinite(scale) || scale < 0;
}

template <class Scale>
RowRange<Scale> read_scales(const StoredMatrix& matrix, TensorSource& source, int first, int last) {
  const ScaleShape grid = scale_shape(matrix);
  return {source,
          matrix.scales_name(),
          static_cast<std::uint64_t>(matrix.index) * grid.rows,
          first / grid.rows_covered,
          last / grid.rows_covered,
          grid.columns};
}

float read_global_scale(const StoredMatrix& matrix, TensorSource& source) {
  const Encoding& encoding = *matrix.encoding;
  if (encoding.global_scale == nullptr) {
    return 1;
  }
  const std::string name = matrix.name + encoding.global_scale;
  const float stored = RowRange<float>(source, name, matrix.index, 0, 0, 1).row(0).front();
  const float scale = encoding.global_divides ? 1 / stored : stored;
  refuse_if(is_bad_scale(stored) || is_bad_scale(scale), name);
  return scale;
}

std::vector<Bf16> read_transposed(const StoredMatrix& matrix, TensorSource& source,
                                  const std::vector<int>& rows) {
  const std::size_t columns = matrix.columns;
  const RowRange<Bf16> whole(source, matrix.name, matrix.index * columns, 0, matrix.columns - 1,
                             matrix.rows);
  std::vector<Bf16> values(rows.size() * columns);
  for (int column = 0; column < matrix.columns; ++column) {
    const std::span<const Bf16> stored = whole.row(column);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      values[row * columns + column] = stored[rows[row]];
    }
  }
  return values;
}

std::vector<int> list_rows(const Picks& picks, int first, int count) {
  std::vector<int> rows(count);
  std::ranges::generate(rows, [&] { return picks[first++]; });
  return rows;
}

/// The kernels have one scale for each 128 columns, so the codes of four groups move to the largest
/// of their scales. Halving an E4M3 value is exact until it falls below 2^-6.
void join_mx_groups(std::span<const std::uint8_t> exponents, std::span<std::uint8_t> codes,
                    std::span<float> scales) {
  constexpr std::size_t joined = scale_group(WeightFormat::fp8) / mx_group;
  constexpr int exponent_step = 8;  // An E4M3 code has three bits of mantissa.
  for (std::size_t group = 0; group < exponents.size(); ++group) {
    const auto neighbours = exponents.subspan(group - group % joined);
    const std::uint8_t largest =
        std::ranges::max(neighbours.first(std::min(joined, neighbours.size())));
    scales[group / joined] = kernels::e8m0_to_float(largest);
    const int halvings = largest - exponents[group];
    if (halvings == 0) {
      continue;
    }
    for (std::uint8_t& code : codes.subspan(group * mx_group, mx_group)) {
      const bool stays_normal = static_cast<int>(code & 0x7FU) >= (halvings + 1) * exponent_step;
      code = stays_normal ? static_cast<std::uint8_t>(code - halvings * exponent_step)
                          : kernels::to_e4m3(std::ldexp(kernels::e4m3_to_float(code), -halvings));
    }
  }
}

/// Turns the stored codes into two's complement, and reads their scales. Quantisers that map a
/// group's largest value to -8 write negative scales, so those are allowed.
void finish_int4(const StoredMatrix& matrix, TensorSource& source, const std::vector<int>& rows,
                 kernels::CodedRows& coded) {
  const auto scales = read_scales<float>(matrix, source, rows.front(), rows.back());
  if (scales.any([](float scale) { return !std::isfinite(scale); })) {
    fail("the tensor {} is damaged: it holds a value that is not finite", matrix.scales_name());
  }
  for (int row = 0; row < coded.count(); ++row) {
    for (std::uint8_t& pair : coded.codes(row).first(matrix.columns / 2)) {
      pair ^= 0x88U;
    }
    auto target = coded.scales(row).begin();
    for (const float scale : scales.row(rows[row])) {
      target = std::fill_n(target, matrix.encoding->joined_groups, scale);
    }
  }
}

}  // namespace

std::string StoredMatrix::scales_name() const {
  const std::string_view ending = has_other_scales ? encoding->other_scales : encoding->scales;
  return name.substr(0, ending.starts_with('.') ? name.rfind('.') : name.size()).append(ending);
}

std::vector<TensorSpec> StoredMatrix::tensors() const {
  std::vector<TensorSpec> specs;
  const auto add = [&](const char* ending, TensorSpec spec) {
    spec.name = name + ending;
    if (stacked > 0) {
      spec.shape.insert(spec.shape.begin(), stacked);
    }
    specs.push_back(std::move(spec));
  };
  const WeightFormat format = encoding->format;
  if (format == WeightFormat::bf16) {
    add("", {.shape = {transposed ? columns : rows, transposed ? rows : columns}});
    return specs;
  }

  const ScaleShape grid = scale_shape(*this);
  TensorSpec scales{.shape = {grid.rows, grid.columns},
                    .elements = encoding->grid == ScaleGrid::mx ? Elements::e8m0 : Elements::scales,
                    .is_scale = true};
  TensorSpec codes{.shape = {rows, columns}, .elements = Elements::e4m3};
  const int group = encoding->group_columns();
  if (has_four_bits(format) && columns % group != 0) {
    fail("the tensor {} cannot be {}: its {} columns are no multiple of {}", name, encoding->name,
         columns, group);
  }
  if (format == WeightFormat::int4) {
    codes = {.shape = {rows, columns / 8}, .elements = Elements::int4_words};
    scales.elements = Elements::bf16;
    // It repeats the matrix's shape, which the other two tensors already fix.
    add("_shape", {.shape = {2}, .elements = Elements::indices});
  } else if (is_fp4(format)) {
    codes = {.shape = {rows, columns / 2}, .elements = Elements::e2m1_pairs};
    if (encoding->codes_in_groups) {
      codes.shape = {rows, columns / group, group / 2};
    }
    scales.elements = format == WeightFormat::nvfp4 ? Elements::e4m3 : Elements::e8m0;
  }
  add(encoding->codes, codes);
  add("", scales);
  specs.back().name = scales_name();
  if (encoding->global_scale != nullptr) {
    add(encoding->global_scale, {.is_scale = true});
  }
  if (stacked == 0) {
    // For engines that quantise the layer's input with a fixed scale, which we never do.
    const std::string module = name.substr(0, name.rfind('.'));
    const char* input = encoding->global_divides ? ".input_global_scale" : ".input_scale";
    specs.push_back({.name = module + input, .is_scale = true, .is_optional = true});
  }
  return specs;
}

std::vector<Bf16> StoredMatrix::read_plain(TensorSource& source, const Picks& picks, int first,
                                           int count) const {
  if (encoding->format != WeightFormat::bf16) {
    return read_coded(source, picks, first, count).decode_all();
  }
  const std::vector<int> picked = list_rows(picks, first, count);
  if (transposed) {
    return read_transposed(*this, source, picked);
  }
  RowRange<Bf16> range(source, name, static_cast<std::uint64_t>(index) * rows, picked.front(),
                       picked.back(), columns);
  if (picked.back() - picked.front() + 1 == count) {
    return std::move(range).release();
  }
  std::vector<Bf16> values(picked.size() * columns);
  for (std::size_t row = 0; row < picked.size(); ++row) {
    std::ranges::copy(range.row(picked[row]), &values[row * columns]);
  }
  return values;
}

kernels::CodedRows StoredMatrix::read_coded(TensorSource& source, const Picks& picks, int first,
                                            int count) const {
  const WeightFormat format = encoding->format;
  const std::vector<int> picked = list_rows(picks, first, count);
  kernels::CodedRows coded(format, count, columns);
  const RowRange<std::uint8_t> codes(source, name + encoding->codes,
                                     static_cast<std::uint64_t>(index) * rows, picked.front(),
                                     picked.back(), has_four_bits(format) ? columns / 2 : columns);
  const float global_scale = read_global_scale(*this, source);
  for (int row = 0; row < count; ++row) {
    std::ranges::copy(codes.row(picked[row]), coded.codes(row).begin());
    coded.row_scale(row) = global_scale;
  }

  if (format == WeightFormat::int4) {
    finish_int4(*this, source, picked, coded);
    return coded;
  }
  if (is_fp4(format)) {
    const auto scales = read_scales<std::uint8_t>(*this, source, picked.front(), picked.back());
    // In E4M3, whatever is higher than NaN is negative.
    const std::uint8_t least_bad = format == WeightFormat::nvfp4 ? 0x7F : kernels::e8m0_nan;
    refuse_if(scales.any([=](std::uint8_t code) { return code >= least_bad; }), scales_name());
    for (int row = 0; row < count; ++row) {
      std::ranges::copy(scales.row(picked[row]), coded.scale_codes(row).begin());
    }
    return coded;
  }

  refuse_if(codes.any([](std::uint8_t code) { return kernels::is_e4m3_nan(code); }), name);
  if (encoding->grid == ScaleGrid::mx) {
    const auto exponents = read_scales<std::uint8_t>(*this, source, picked.front(), picked.back());
    refuse_if(exponents.any([](std::uint8_t code) { return code == kernels::e8m0_nan; }),
              scales_name());
    for (int row = 0; row < count; ++row) {
      join_mx_groups(exponents.row(picked[row]), coded.codes(row), coded.scales(row));
    }
    return coded;
  }
  const auto scales = read_scales<float>(*this, source, picked.front(), picked.back());
  refuse_if(scales.any(is_bad_scale), scales_name());
  for (int row = 0; row < count; ++row) {
    const std::span<const float> own = scales.row(picked[row] / scale_shape(*this).rows_covered);
    if (encoding->grid == ScaleGrid::block) {
      std::ranges::copy(own, coded.scales(row).begin());
    } else {
      std::ranges::fill(coded.scales(row), own.front());
    }
  }
  return coded;
}

}  // namespace infersweep::weights
