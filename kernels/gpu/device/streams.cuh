#pragma once

// The kernels of hyper-connections.

#include "gpu/device/reduce.cuh"
#include "gpu/device/row_slice.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

GPU_FUNCTION float stream_logit(const StreamMix& mix, int row, int kind, int index) {
  const int at = kind * mix.layout.count + index;
  return mix.logits.row(row)[at] * mix.scales[kind] + mix.bias[at];
}

/// A warp makes a row's weights. Its first lanes each hold one entry of the mixing matrix, which is
/// padded with zeros to max_streams on each side.
GPU_FUNCTION void make_stream_weights(const StreamMix& mix, int row) {
  static_assert(max_streams == 4);
  const int count = mix.layout.count;
  const float epsilon = mix.layout.epsilon;
  const int source = lane_index() / max_streams;
  const int target = lane_index() % max_streams;
  const bool is_held = source < count && target < count;
  const float logit = is_held ? stream_logit(mix, row, 2, source * count + target) : -infinity;
  const float peak = reduce_lanes<max_streams>(logit, Larger{});
  float entry = is_held ? fast_exp(logit - peak) : 0;
  const float total = reduce_lanes<max_streams>(entry, Add{});
  entry = is_held ? entry / total + epsilon : 0;
  GPU_NO_UNROLL
  for (int round = 0; round < mix.layout.sinkhorn_rounds; ++round) {
    const float source_total = reduce_lanes<max_streams>(entry, Add{});
    entry = round > 0 && is_held ? entry / (source_total + epsilon) : entry;
    float target_total = entry + shuffle_xor(entry, max_streams);
    target_total += shuffle_xor(target_total, 2 * max_streams);
    entry = is_held ? entry / (target_total + epsilon) : 0;
  }
  float* weights = mix.weights.row(row);
  if (is_held) {
    weights[(1 + source) * count + target] = entry;
  }
  if (is_held && source == 0) {
    weights[target] = 2 * sigmoid(stream_logit(mix, row, 1, target));
  }
}

GPU_FUNCTION void sum_streams(const ReadStreamsArguments& arguments) {
  const StreamMix& mix = arguments.mix;
  const int width = arguments.output.width;
  const int own_row = block_index() / row_slices(width);
  float weights[max_streams];
  GPU_UNROLL
  for (int stream = 0; stream < max_streams; ++stream) {
    weights[stream] = stream < mix.layout.count
                          ? sigmoid(stream_logit(mix, own_row, 0, stream)) + mix.layout.epsilon
                          : 0;
  }
  map_slice(
      width,
      [&](int row, int column) {
        float sum = 0;
        GPU_UNROLL
        for (int stream = 0; stream < max_streams; ++stream) {
          sum += weights[stream] *
                 arguments.streams.row(row)[smaller(stream, mix.layout.count - 1) * width + column];
        }
        return sum;
      },
      [&](int row, int column, float value) { arguments.output.row(row)[column] = value; });
  if (mix.weights.data != nullptr && block_index() % row_slices(width) == 0 && warp_index() == 0) {
    make_stream_weights(mix, own_row);
  }
}

GPU_FUNCTION void mix_streams(const WriteStreamsArguments& arguments) {
  const int width = arguments.result.width;
  const int count = arguments.count;
  const RowSlice slice(width);
  const float* weights = arguments.weights.row(slice.row);
  float* streams = arguments.streams.row(slice.row);
  GPU_NO_UNROLL
  for (int index = 0; index < slice_batch && slice.column(index) < width; ++index) {
    const int column = slice.column(index);
    const float result = arguments.result.row(slice.row)[column];
    float before[max_streams];
    GPU_UNROLL
    for (int source = 0; source < max_streams; ++source) {
      before[source] = source < count ? streams[source * width + column] : 0;
    }
    for (int target = 0; target < count; ++target) {
      float sum = weights[target] * result;
      GPU_UNROLL
      for (int source = 0; source < max_streams; ++source) {
        sum += weights[(1 + smaller(source, count - 1)) * count + target] * before[source];
      }
      streams[target * width + column] = sum;
    }
  }
}

}  // namespace infersweep::kernels::gpu
