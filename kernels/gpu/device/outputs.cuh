#pragma once

// What becomes of the sums of a product.

#include "gpu/device/row_slice.cuh"
#include "gpu/device/staging.cuh"
#include "gpu/product_arguments.hpp"

namespace infersweep::kernels::gpu {

/// Returns cap * tanh(value / cap).
GPU_FUNCTION float capped(float value, float cap) {
  return cap * (2 * sigmoid(2 * value * fast_inverse(cap)) - 1);
}

/// The limits let a NaN through.
GPU_FUNCTION float activate(const Glu& glu, float gate, float up) {
  gate = smaller(gate, glu.limit);
  up = -smaller(-smaller(up, glu.limit), glu.limit);
  const float opening = sigmoid((glu.cubic * gate * gate + glu.sharpness) * gate);
  if (glu.gate_cap > 0) {
    gate = capped(gate, glu.gate_cap);
    up = capped(up, glu.up_cap);
  }
  return gate * opening * (up + glu.up_offset);
}

template <int Count>
struct alignas(Count * sizeof(std::uint32_t)) Words {
  std::uint32_t words[Count];
};

// These take `Count` adjacent outputs from `at`, or the first `room` of them if that is less.

template <int Count>
GPU_FUNCTION void add_outputs(const LinearOutput& output, std::size_t at, int room,
                              float (&values)[Count]) {
  const float* source = static_cast<const float*>(output.data) + at;
  if (output.is_aligned && room > 0) {
    Words<Count> earlier;
    copy_words(earlier, *reinterpret_cast<const Words<Count>*>(source));
    GPU_UNROLL
    for (int index = 0; index < Count; ++index) {
      values[index] += __builtin_bit_cast(float, earlier.words[index]);
    }
    return;
  }
  GPU_UNROLL
  for (int index = 0; index < Count; ++index) {
    values[index] += index < room ? source[index] : 0;
  }
}

template <int Count>
GPU_FUNCTION void store_outputs(const LinearOutput& output, std::size_t at, int room,
                                const float (&values)[Count]) {
  Bf16* narrow = static_cast<Bf16*>(output.data) + at;
  float* wide = static_cast<float*>(output.data) + at;
  if constexpr (Count > 1) {
    if (output.is_aligned && room > 0) {
      Words<Count / 2> pairs;
      Words<Count> floats;
      GPU_UNROLL
      for (int index = 0; index < Count; ++index) {
        pairs.words[index / 2] = pack_bf16(values[index / 2 * 2], values[index / 2 * 2 + 1]);
        floats.words[index] = __builtin_bit_cast(std::uint32_t, values[index]);
      }
      if (output.is_narrow()) {
        copy_words(*reinterpret_cast<Words<Count / 2>*>(narrow), pairs);
      } else {
        copy_words(*reinterpret_cast<Words<Count>*>(wide), floats);
      }
      return;
    }
  }
  GPU_UNROLL
  for (int index = 0; index < Count; ++index) {
    if (index < room && output.is_narrow()) {
      narrow[index] = round_to_bf16(values[index]);
    } else if (index < room) {
      wide[index] = values[index];
    }
  }
}

GPU_FUNCTION void finish_product(const FinishArguments& arguments) {
  static_assert(slice_batch == piece_floats);
  const LinearOutput& output = arguments.output;
  const int features = arguments.features;
  const int row = block_index() / row_slices(features);
  const int first =
      (block_index() % row_slices(features) * plain_block_threads + thread_index()) * slice_batch;
  if (first >= features) {
    return;
  }
  const auto add_up = [&](int column, float(&values)[slice_batch]) {
    GPU_UNROLL
    for (int index = 0; index < slice_batch; ++index) {
      values[index] = arguments.bias == nullptr ? 0 : arguments.bias[column + index];
    }
    GPU_UNROLL_BY(8)
    for (int split = 0; split < arguments.splits; ++split) {
      const Piece sums = *reinterpret_cast<const Piece*>(
          arguments.sums.row(split * arguments.sums.count + row) + column);
      GPU_UNROLL
      for (int index = 0; index < slice_batch; ++index) {
        values[index] += float_in(sums, index);
      }
    }
  };
  const std::size_t at = static_cast<std::size_t>(row) * output.stride + first;
  float values[slice_batch];
  add_up(first, values);
  if (output.epilogue == Epilogue::glu) {
    float ups[slice_batch];
    add_up(features + first, ups);
    GPU_UNROLL
    for (int index = 0; index < slice_batch; ++index) {
      values[index] = activate(output.glu, values[index], ups[index]);
    }
  } else if (output.epilogue == Epilogue::add) {
    add_outputs(output, at, slice_batch, values);
  }
  store_outputs(output, at, slice_batch, values);
}

}  // namespace infersweep::kernels::gpu
