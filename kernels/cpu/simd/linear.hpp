#pragma once

#include "cpu/simd/coded_product.hpp"
#include "cpu/simd/elementwise.hpp"

namespace infersweep::kernels::cpu {

template <class S>
INFERSWEEP_INLINE void quantise_group(const Bf16* input, int count, std::int8_t* values,
                                      Int8Group& group) {
  constexpr int vectors = int8_input_group / S::lanes;
  Floats<S> inputs[vectors];
  // Magnitudes are ordered like their bits, and this way a NaN wins and poisons the scale.
  using Ints = typename S::Ints;
  Ints largest{};
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < vectors; ++vector) {
    inputs[vector] = load<S>(input + vector * S::lanes, count - vector * S::lanes);
    largest = larger(largest, reinterpret_cast<Ints>(inputs[vector]) & 0x7FFFFFFF);
  }
  const auto magnitude = __builtin_bit_cast(float, max_lane<S>(largest));
  const float factor = magnitude > 1e-30F ? 127 / magnitude : 0;

  using Words = typename S::Words;
  Words total{};
  INFERSWEEP_UNROLL
  for (int vector = 0; vector < vectors; ++vector) {
    const Words rounded = reinterpret_cast<Words>(inputs[vector] * factor + rounding_offset) -
                          reinterpret_cast<Words>(splat<S>(rounding_offset));
    total += rounded;
    store_lanes<S>(values + vector * S::lanes, __builtin_convertvector(rounded, typename S::Bytes),
                   S::lanes);
  }
  group.scale = magnitude * (1.0F / 127);
  group.correction = static_cast<std::int32_t>(sum_lanes<S>(total) * -S::int8_weight_offset);
}

template <class S>
void prepare_operand(const LinearWork& work, const Bf16* input, int row) {
  const int width = work.weight.shape.columns;
  std::byte* operand = work.operands + row * work.operand_stride;
  if (work.weight.shape.format == WeightFormat::int8) {
    auto* groups = reinterpret_cast<Int8Group*>(operand + work.packed.depth);
    for (int at = 0; at < width; at += int8_input_group) {
      quantise_group<S>(input + at, width - at, reinterpret_cast<std::int8_t*>(operand) + at,
                        groups[at / int8_input_group]);
    }
  } else if constexpr (multiplies_bf16<S>) {
    std::memcpy(operand, input, width * sizeof(Bf16));
    std::memset(operand + width * sizeof(Bf16), 0, (work.packed.depth - width) * sizeof(Bf16));
  } else {
    for (int at = 0; at < work.packed.depth; at += S::lanes) {
      store<S>(reinterpret_cast<float*>(operand) + at, load<S>(input + at, width - at));
    }
  }
}

template <class S, Arithmetic Kind>
void multiply_panel(const LinearWork& work, const std::byte* inputs, int rows,
                    const std::byte* panel, const LinearScratch& scratch) {
  constexpr bool is_int8 = Kind == Arithmetic::int8;
  constexpr int input_bytes_per_step = is_int8 ? 4 : 2 * sizeof(typename S::Operand);
  const int steps = work.packed.depth / (is_int8 ? 4 : 2);
  const bool streams =
      rows <= tile_rows<S, Kind>() && tile_vectors<S, Kind>(rows) * S::lanes == panel_columns;
  for (int step = 0; step < steps; step += steps_per_pass) {
    Product product{.inputs = inputs + step * input_bytes_per_step,
                    .input_stride = work.operand_stride,
                    .panel = panel + step * panel_row_bytes,
                    .panel_stride = panel_row_bytes,
                    .steps = smaller(steps_per_pass, steps - step),
                    .sums = scratch.sums,
                    .sum_stride = panel_columns,
                    .accumulate = step > 0};
    if constexpr (is_int8) {
      product.groups = reinterpret_cast<const Int8Group*>(inputs + work.packed.depth) +
                       step * 4 / int8_input_group;
    }
    const int distance = streams ? streaming_distance : product.steps * panel_row_bytes;
    multiply<S, Kind>(product, rows, panel_columns,
                      reinterpret_cast<std::uintptr_t>(product.panel) + distance);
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
  const Floats<S> limit = splat<S>(output.glu.limit);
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
      // With the limit first, a NaN stays one.
      const float* gates = sums + row * panel_columns + column;
      const Floats<S> gate = smaller(limit, finish_gate(gates));
      const Floats<S> up = larger(-limit, smaller(limit, finish_up(gates + half)));
      const std::size_t at = static_cast<std::size_t>(first_row + row) * output.stride + feature;
      store<S>(static_cast<Bf16*>(output.data) + at,
               gate / inverse_sigmoid<S>(gate * output.glu.sharpness) * (up + output.glu.up_offset),
               count);
    }
  }
}

template <class S>
void linear(const LinearWork& work, int first_row, int rows, int panel,
            const LinearScratch& scratch) {
  static constexpr decltype(&multiply_panel<S, Arithmetic::bf16>) by_format[] = {
      multiply_panel<S, Arithmetic::bf16>, multiply_panel<S, Arithmetic::int8>,
      CodedProduct<S, WeightFormat::fp8>::multiply_panel,
      CodedProduct<S, WeightFormat::nvfp4>::multiply_panel,
      CodedProduct<S, WeightFormat::mxfp4>::multiply_panel};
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
