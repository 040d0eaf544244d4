#pragma once

// What comes before latent attention: its queries, and the tokens that it caches.

#include "gpu/device/codes.cuh"
#include "gpu/device/pages.cuh"
#include "gpu/device/reduce.cuh"
#include "gpu/device/row_slice.cuh"
#include "gpu/layer_arguments.hpp"

namespace infersweep::kernels::gpu {

/// One feature after the rotation. `value(feature)` gives any of them before it.
template <class Value>
GPU_FUNCTION float rotated(int feature, const Rotation& rotation, const float* angles,
                           Value value) {
  const int offset = feature - rotation.first;
  if (offset < 0 || offset >= rotation.size) {
    return value(feature);
  }
  const int half = rotation.size / 2;
  const bool is_second = rotation.adjacent ? offset % 2 == 1 : offset >= half;
  const int distance = rotation.adjacent ? 1 : half;
  const int pair = rotation.adjacent ? offset / 2 : offset - (is_second ? half : 0);
  const float other = is_second ? value(feature - distance) : -value(feature + distance);
  return value(feature) * angles[pair] + other * angles[half + pair];
}

GPU_FUNCTION void rotate_features(const RotateArguments& arguments) {
  const int size = arguments.input.size;
  map_slice(
      arguments.input.count * size,
      [&](int row, int column) {
        const float* head = arguments.input.at(row, column / size);
        return rotated(column % size, arguments.rotation, arguments.angles.row(row),
                       [&](int feature) { return head[feature]; });
      },
      [&](int row, int column, float value) {
        arguments.output.at(row, column / size)[column % size] = round_to_bf16(value);
      });
}

GPU_FUNCTION void turn_pair(const TurnArguments& arguments) {
  const Rotation& rotation = arguments.rotation;
  const int half = rotation.size / 2;
  const int pairs = arguments.heads.count * half;
  const int row_blocks = (pairs + plain_block_threads - 1) / plain_block_threads;
  const int row = block_index() / row_blocks;
  const int index = block_index() % row_blocks * plain_block_threads + thread_index();
  if (index >= pairs) {
    return;
  }
  const int pair = index % half;
  Bf16* first = arguments.heads.at(row, index / half) + rotation.first +
                (rotation.adjacent ? 2 * pair : pair);
  Bf16* second = first + (rotation.adjacent ? 1 : half);
  const float* angles = arguments.angles.row(row);
  const float cosine = angles[pair];
  const float sine = arguments.backwards ? -angles[half + pair] : angles[half + pair];
  const float turned = to_float(*first) * cosine - to_float(*second) * sine;
  *second = round_to_bf16(to_float(*second) * cosine + to_float(*first) * sine);
  *first = round_to_bf16(turned);
}

GPU_FUNCTION void store_token(const TokenArguments& arguments, int row) {
  const RowPlace place(arguments.batch, row);
  if (place.is_padding()) {
    return;
  }
  const TokenNorm& norm = arguments.norm;
  const float* input = arguments.input.at(row, 0);
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for (int feature = thread_index(); feature < norm.size; feature += plain_block_threads) {
      sum += term(input[feature]);
    }
    return reduce_block(sum, plain_block_threads, Add{}) / static_cast<float>(norm.size);
  };
  const float centre = norm.bias == nullptr ? 0 : mean_of([](float value) { return value; });
  const float variance = mean_of([&](float value) { return (value - centre) * (value - centre); });
  const float factor = inverse_root(variance + norm.epsilon);
  const auto normalised = [&](int feature) {
    if (feature >= norm.size) {
      return input[feature];
    }
    return norm.scale[feature] * ((input[feature] - centre) * factor) +
           (norm.bias == nullptr ? 0 : norm.bias[feature]);
  };

  const TokenCache& cache = arguments.cache;
  auto* token = cached_token<std::byte>(arguments.batch, place.sequence, cache, place.position);
  for (int feature = thread_index(); feature < cache.width; feature += plain_block_threads) {
    const float value =
        feature < arguments.input.size
            ? rotated(feature, arguments.rotation, arguments.angles.row(row), normalised)
            : 0;
    store_cached(token, feature, cache.format, value / cache.scale);
  }
}

}  // namespace infersweep::kernels::gpu
