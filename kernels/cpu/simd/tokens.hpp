#pragma once

// What goes into latent attention: rotated heads, and the tokens of its caches.

#include "cpu/simd/codes.hpp"
#include "cpu/simd/rope.hpp"

namespace infersweep::kernels::cpu {

template <class S>
void rotate(float* head, const float* angles, const Rotation& rotation) {
  float* values = head + rotation.first;
  if (!rotation.adjacent) {
    rotate_halves<S>(values, rotation.size, angles);
    return;
  }
  const int half = rotation.size / 2;
  for (int index = 0; index < half; ++index) {
    const float first = values[2 * index];
    const float second = values[2 * index + 1];
    values[2 * index] = first * angles[index] - second * angles[half + index];
    values[2 * index + 1] = second * angles[index] + first * angles[half + index];
  }
}

template <class S>
void rotate_head(const float* input, int size, const float* angles, const Rotation& rotation,
                 Bf16* output) {
  float values[max_token_width];
  std::memcpy(values, input, size * sizeof(float));
  rotate<S>(values, angles, rotation);
  for (int at = 0; at < size; at += S::lanes) {
    store<S>(output + at, load<S>(values + at, size - at), size - at);
  }
}

template <class S>
void turn_head(Bf16* head, const float* angles, const Rotation& rotation, bool backwards) {
  const int size = rotation.size;
  float values[max_token_width];
  float turns[max_token_width] = {};
  for (int at = 0; at < size; at += S::lanes) {
    store<S>(values + at, load<S>(head + rotation.first + at, size - at), size - at);
  }
  for (int at = 0; at < size; ++at) {
    turns[at] = backwards && at >= size / 2 ? -angles[at] : angles[at];
  }
  rotate<S>(values, turns, {0, size, rotation.adjacent});
  for (int at = 0; at < size; at += S::lanes) {
    store<S>(head + rotation.first + at, load<S>(values + at, size - at), size - at);
  }
}

/// `pages` is the batch's table for this cache.
template <class S>
INFERSWEEP_INLINE std::byte* cached_entry(const std::int32_t* pages, const SequenceSpan& sequence,
                                          const TokenCache& cache, int entry) {
  const int entry_bytes = cache.width * (cache.format == CacheFormat::fp8 ? 1 : 2);
  const int position = cache.last_token_of(entry);
  const int page = pages[sequence.first_page + position / page_tokens];
  const int place = cache.rate == 1 ? position % page_tokens : position % page_tokens / cache.rate;
  return cache.pages + page * cache.page_stride + place * entry_bytes;
}

template <class S>
void store_entry(const float* values, int size, const TokenCache& cache, std::byte* entry) {
  for (int at = 0; at < size; at += S::lanes) {
    scatter<S>(load<S>(values + at, size - at) / cache.scale, size - at, cache.format, entry,
               [=](int lane) { return at + lane; });
  }
}

template <class S>
void store_token(const TokenWork& work, int row) {
  const std::size_t index = row;
  const TokenNorm& norm = work.norm;
  const int size = work.input.size;
  float values[max_token_width];
  std::memcpy(values, work.input.data + index * work.input.row_stride, size * sizeof(float));
  if (norm.bias != nullptr) {
    float total = 0;
    for (int at = 0; at < norm.size; ++at) {
      total += values[at];
    }
    for (int at = 0; at < norm.size; ++at) {
      values[at] -= total / static_cast<float>(norm.size);
    }
  }
  rms_norm<S>(values, norm.size, norm.scale, norm.epsilon, values);
  for (int at = 0; norm.bias != nullptr && at < norm.size; ++at) {
    values[at] += norm.bias[at];
  }
  rotate<S>(values, work.angles.data + index * work.angles.width, work.rotation);

  const SequenceSpan& sequence = work.batch.sequences[work.batch.row_sequences[row]];
  store_entry<S>(values, size, work.cache,
                 cached_entry<S>(work.batch.pages, sequence, work.cache,
                                 sequence.first_position + row - sequence.first_row));
}

}  // namespace infersweep::kernels::cpu
