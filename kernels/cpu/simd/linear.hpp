#pragma once

#include "cpu/simd/aligned_product.hpp"
#include "cpu/simd/coded_product.hpp"
#include "cpu/simd/elementwise.hpp"
#include "cpu/simd/operands.hpp"

namespace infersweep::kernels::cpu {

/// When one tile covers a task nothing is reused, and each strip is fetched just ahead of its use.
/// Otherwise the next pass is fetched during this one.
template <class S, Arithmetic Kind>
Lookahead lookahead_in_pass(const Product& product, int rows) {
  const std::byte* next = product.panel + product.steps * panel_row_bytes;
  if (rows > tile_rows<S, Kind>() || tile_vectors<S, Kind>(rows) * S::lanes < panel_columns) {
    return lookahead_to<S, Kind>(next, product.steps, rows);
  }
  constexpr int distance = 512;
  for (int strip = 0; strip < panel_columns / strip_columns; ++strip) {
    prefetch_lines(reinterpret_cast<std::uintptr_t>(next) + strip * product.strip_stride, distance);
  }
  return even_streams(product.panel + distance, product.strip_stride, strip_row_bytes);
}

template <class S, Arithmetic Kind>
void multiply_panel(const LinearWork& work, const std::byte* inputs, int rows,
                    const std::byte* panel, const LinearScratch& scratch) {
  constexpr int per_step = is_integer<Kind> ? 4 : 2;
  constexpr int input_bytes =
      is_integer<Kind> ? sizeof(Int8Operand<S>) : sizeof(typename S::Operand);
  const int depth = work.packed.depth;
  for (int first = 0; first < depth; first += pass_features) {
    const int steps = smaller(pass_features, depth - first) / per_step;
    Product product{.inputs = inputs + first * input_bytes,
                    .input_stride = work.operand_stride,
                    .panel = panel + first / per_step * panel_row_bytes,
                    .panel_stride = strip_row_bytes,
                    .strip_stride = static_cast<std::size_t>(steps) * strip_row_bytes,
                    .steps = steps,
                    .sums = scratch.sums,
                    .sum_stride = panel_columns,
                    .accumulate = first > 0};
    Lookahead lookahead = lookahead_in_pass<S, Kind>(product, rows);
    if constexpr (is_integer<Kind>) {
      product.groups = reinterpret_cast<const Int8Group*>(inputs + depth * input_bytes) +
                       first / int8_input_group;
    }
    if constexpr (is_integer<Kind> && multiplies_int16<S>) {
      if (rows > 4 * S::int8_tile_rows) {
        widen_strips<S>(product.panel, steps * panel_row_bytes, scratch.panel);
        product.panel = scratch.panel;
        product.strip_stride *= 2;
        multiply<S, Arithmetic::widened_int8>(product, rows, panel_columns, lookahead);
        continue;
      }
    }
    multiply<S, Kind>(product, rows, panel_columns, lookahead);
  }
}

/// Turns raw sums into outputs for one vector of a panel's columns: sum * scale + bias.
template <class S>
struct ColumnFinish {
  Floats<S> scale;
  Floats<S> bias;

  ColumnFinish(const LinearWork& work, int packed_column, int feature, int count)
      : scale(splat<S>(1)), bias{} {
    if (work.weight.shape.format != WeightFormat::bf16) {
      const std::byte* scales = work.weight.data + work.packed.scales_offset;
      scale = load<S>(reinterpret_cast<const float*>(scales) + packed_column);
    }
    if (work.weight.bias != nullptr) {
      bias = load<S>(work.weight.bias + feature, count);
    }
  }

  Floats<S> operator()(const float* sums) const { return S::fma(load<S>(sums), scale, bias); }
};

template <class S>
void finish_plain(const LinearWork& work, int first_row, int rows, int panel, const float* sums) {
  const LinearOutput output = work.output;
  for (int column = 0; column < panel_columns; column += S::lanes) {
    const int feature = panel * panel_columns + column;
    const int count = work.weight.shape.rows - feature;
    if (count <= 0) {
      break;
    }
    const ColumnFinish<S> finish(work, feature, feature, count);
    for (int row = 0; row < rows; ++row) {
      const std::size_t at = static_cast<std::size_t>(first_row + row) * output.stride + feature;
      const Floats<S> value = finish(sums + row * panel_columns + column);
      if (output.epilogue == Epilogue::narrow) {
        store<S>(static_cast<Bf16*>(output.data) + at, value, count);
        continue;
      }
      float* target = static_cast<float*>(output.data) + at;
      store<S>(target, output.epilogue == Epilogue::add ? value + load<S>(target, count) : value,
               count);
    }
  }
}

template <class S>
void finish_glu(const LinearWork& work, int first_row, int rows, int panel, const float* sums) {
  constexpr int half = panel_columns / 2;
  const int features = work.weight.shape.rows / 2;
  const LinearOutput output = work.output;
  for (int column = 0; column < half; column += S::lanes) {
    const int feature = panel * half + column;
    const int count = features - feature;
    if (count <= 0) {
      break;
    }
    const int packed_column = panel * panel_columns + column;
    const ColumnFinish<S> finish_gate(work, packed_column, feature, count);
    const ColumnFinish<S> finish_up(work, packed_column + half, features + feature, count);
    for (int row = 0; row < rows; ++row) {
      const float* gates = sums + row * panel_columns + column;
      const std::size_t at = static_cast<std::size_t>(first_row + row) * output.stride + feature;
      store<S>(static_cast<Bf16*>(output.data) + at,
               activate<S>(output.glu, finish_gate(gates), finish_up(gates + half)), count);
    }
  }
}

template <class S, WeightFormat Format>
using FourBitProduct =
    std::conditional_t<multiplies_int16<S>, AlignedProduct<S, Format>, CodedProduct<S, Format>>;

template <class S>
void linear(const LinearWork& work, int first_row, int rows, int panel,
            const LinearScratch& scratch) {
  static constexpr decltype(&multiply_panel<S, Arithmetic::bf16>) by_format[] = {
      multiply_panel<S, Arithmetic::bf16>,
      multiply_panel<S, Arithmetic::int8>,
      CodedProduct<S, WeightFormat::fp8>::multiply_panel,
      FourBitProduct<S, WeightFormat::nvfp4>::multiply_panel,
      FourBitProduct<S, WeightFormat::mxfp4>::multiply_panel,
      FourBitProduct<S, WeightFormat::int4>::multiply_panel};
  if (work.weight.shape.format != WeightFormat::bf16) {
    const std::byte* scales = work.weight.data + work.packed.scales_offset;
    prefetch_lines(reinterpret_cast<std::uintptr_t>(scales) + panel * panel_row_bytes,
                   panel_row_bytes);
  }
  by_format[static_cast<int>(work.weight.shape.format)](
      work, work.operands + first_row * work.operand_stride, rows,
      work.weight.data + panel * work.packed.panel_bytes, scratch);
  if (work.output.epilogue == Epilogue::glu) {
    finish_glu<S>(work, first_row, rows, panel, scratch.sums);
  } else {
    finish_plain<S>(work, first_row, rows, panel, scratch.sums);
  }
}

}  // namespace infersweep::kernels::cpu
