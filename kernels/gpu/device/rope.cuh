#pragma once

// Rotary embeddings, and the writes to the KV cache.

#include "gpu/attention_arguments.hpp"
#include "gpu/device/codes.cuh"
#include "gpu/device/pages.cuh"
#include "gpu/device/reduce.cuh"

namespace infersweep::kernels::gpu {

/// The angle is an fp32 product, as in training. Taking out its whole turns needs more digits.
GPU_FUNCTION float fraction_of_turn(float position, float frequency) {
  constexpr double turns_per_radian = 0.15915494309189533577;
  const double turns = position * frequency * turns_per_radian;
  return static_cast<float>(turns - __builtin_rint(turns));
}

GPU_FUNCTION void make_angles(const AngleArguments& arguments) {
  const int row = block_index();
  const auto position = static_cast<float>(RowPlace(arguments.batch, row).position);
  const int half = arguments.angles.width / 2;
  float* angles = arguments.angles.row(row);
  if (const int index = thread_index(); index < half) {
    const float fraction = fraction_of_turn(position, arguments.frequencies[index]);
    angles[index] = arguments.magnitude * cos_turns(fraction);
    angles[half + index] = arguments.magnitude * sin_turns(fraction);
  }
}

/// One head of one row, spread over a warp as the pairs of features that rotate together. The
/// features past the first `turned` pair with their neighbours.
class HeadPairs {
 public:
  GPU_FUNCTION HeadPairs(const float* values, int size, int turned)
      : half_(size / 2), turned_pairs_(turned / 2) {
    for_each([&](int feature, float& value) { value = values[feature]; });
  }

  /// Calls `visit(feature, value)` for each that this lane holds.
  template <class Visit>
  GPU_FUNCTION void for_each(Visit visit) {
    GPU_UNROLL
    for (int held = 0; held < lane_pairs; ++held) {
      if (const int pair = held * lanes + lane_index(); pair < half_) {
        const bool turns = pair < turned_pairs_;
        visit(turns ? pair : 2 * pair, pairs_[held][0]);
        visit(turns ? turned_pairs_ + pair : 2 * pair + 1, pairs_[held][1]);
      }
    }
  }

  GPU_FUNCTION void normalise(const float* scale, float epsilon) {
    float squares = 0;
    for_each([&](int /*feature*/, float value) { squares += value * value; });
    const float mean = reduce_warp(squares, Add{}) / static_cast<float>(2 * half_);
    const float factor = inverse_root(mean + epsilon);
    for_each([&](int feature, float& value) { value = scale[feature] * (value * factor); });
  }

  GPU_FUNCTION void rotate(const HeadPairs& angles) {
    GPU_UNROLL
    for (int pair = 0; pair < lane_pairs; ++pair) {
      if (pair * lanes + lane_index() >= turned_pairs_) {
        continue;
      }
      const float cosine = angles.pairs_[pair][0];
      const float sine = angles.pairs_[pair][1];
      const float first = pairs_[pair][0];
      const float second = pairs_[pair][1];
      pairs_[pair][0] = first * cosine - second * sine;
      pairs_[pair][1] = second * cosine + first * sine;
    }
  }

 private:
  static constexpr int lane_pairs = max_head_size / 2 / lanes;

  int half_;
  int turned_pairs_;
  float pairs_[lane_pairs][2] = {};
};

GPU_FUNCTION void store_in_cache(const RopeArguments& arguments, int row, int kv_head,
                                 bool is_value, HeadPairs& head) {
  const RowPlace place(arguments.batch, row);
  if (place.is_padding()) {
    return;
  }
  const KvCache& cache = arguments.cache;
  const SequenceSpan& sequence = place.sequence;
  const int offset = row - sequence.first_row;
  const int token = place.position % page_tokens;
  const int padded_size = padded_head_size(cache.heads.head_size);
  auto* page = head_page<std::byte>(
      cache, page_number(arguments.batch, sequence, place.position / page_tokens), kv_head);
  if (!is_value) {
    head.for_each([&](int feature, float value) {
      store_cached(page, key_offset(token, feature), cache.format, value / cache.key_scale);
    });
    return;
  }

  // Attention gives the unused columns of a page no weight, but zero times a NaN that its last
  // owner left is still a NaN. So a step that begins a page clears the rest of it.
  const bool clears_rest = offset == sequence.rows - 1 && token <= offset;
  head.for_each([&](int feature, float value) {
    store_cached(page, value_offset(token, feature, padded_size), cache.format,
                 value / cache.value_scale);
    GPU_NO_UNROLL
    for (int later = token + 1; clears_rest && later < page_tokens; ++later) {
      store_cached(page, value_offset(later, feature, padded_size), cache.format, 0);
    }
  });
}

GPU_FUNCTION void rotate_and_store(const RopeArguments& arguments) {
  const HeadLayout& heads = arguments.cache.heads;
  const int row_heads = heads.query_heads + 2 * heads.kv_heads;
  const int task = block_index() * (plain_block_threads / lanes) + warp_index();
  const int row = task / row_heads;
  if (row >= arguments.batch.rows) {
    return;
  }
  const int index = task % row_heads;
  const bool is_query = index < heads.query_heads;
  const bool is_value = index >= heads.query_heads + heads.kv_heads;

  float* values = arguments.qkv.row(row) + index * heads.head_size;
  const int turned = arguments.angles.width;
  HeadPairs head(values, heads.head_size, turned);
  if (!is_value) {
    const HeadPairs angles(arguments.angles.row(row), turned, turned);
    if (const float* norm = is_query ? arguments.norms.query : arguments.norms.key) {
      head.normalise(norm, arguments.norms.epsilon);
    }
    head.rotate(angles);
  }
  if (is_query) {
    head.for_each([&](int feature, float value) { values[feature] = value; });
  } else {
    store_in_cache(arguments, row, (index - heads.query_heads) % heads.kv_heads, is_value, head);
  }
}

}  // namespace infersweep::kernels::gpu
