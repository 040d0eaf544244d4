#pragma once

#include "cpu/kernel_set.hpp"
#include "cpu/simd/codes.hpp"
#include "cpu/simd/norm.hpp"

namespace infersweep::kernels::cpu {

template <class S>
void rotate_halves(float* values, int size, const float* angles) {
  const int half = size / 2;
  for (int at = 0; at < half; at += S::lanes) {
    const int count = half - at;
    const Floats<S> cosine = load<S>(angles + at, count);
    const Floats<S> sine = load<S>(angles + half + at, count);
    const Floats<S> first = load<S>(values + at, count);
    const Floats<S> second = load<S>(values + half + at, count);
    store<S>(values + at, first * cosine - second * sine, count);
    store<S>(values + half + at, second * cosine + first * sine, count);
  }
}

/// Writes one token's key down its column of a key panel.
template <class S>
void store_key(const float* key, const KvCache& cache, int slot, std::byte* panel) {
  const int size = cache.heads.head_size;
  for (int at = 0; at < size; at += S::lanes) {
    scatter<S>(
        load<S>(key + at, size - at) / cache.key_scale, size - at, cache.format, panel,
        [=](int lane) { return (at + lane - lane % 2) * page_tokens + 2 * slot + lane % 2; });
  }
}

/// Writes one token's value into its half of each word in a row of a value panel. With
/// `clear_next`, the other halves are zeroed: they are multiplied by a zero weight until the next
/// token arrives, and a NaN left by the page's last owner would survive that.
template <class S>
void store_value(const float* value, const RopeWork& work, int slot, std::byte* panel,
                 bool clear_next) {
  const KvCache& cache = work.cache;
  const int size = cache.heads.head_size;
  const int first = slot / 2 * 2 * work.packed.padded_size + slot % 2;
  for (int at = 0; at < size; at += S::lanes) {
    scatter<S>(load<S>(value + at, size - at) / cache.value_scale, size - at, cache.format, panel,
               [=](int lane) { return first + 2 * (at + lane); });
    if (clear_next) {
      scatter<S>(Floats<S>{}, size - at, cache.format, panel,
                 [=](int lane) { return first + 2 * (at + lane) + 1; });
    }
  }
}

template <class S>
void rope_and_store(const RopeWork& work, int row) {
  const HeadLayout& heads = work.cache.heads;
  const int size = heads.head_size;
  const float* angles = work.angles.data + static_cast<std::size_t>(row) * work.angles.width;
  float* queries = work.qkv.data + static_cast<std::size_t>(row) * work.qkv.width;
  for (int head = 0; head < heads.query_heads + heads.kv_heads; ++head) {
    float* values = queries + head * size;
    if (const float* norm = head < heads.query_heads ? work.norms.query : work.norms.key) {
      rms_norm<S>(values, size, norm, work.norms.epsilon, values);
    }
    rotate_halves<S>(values, work.angles.width, angles);
  }

  const SequenceSpan& sequence = work.batch.sequences[work.batch.row_sequences[row]];
  const int position = sequence.first_position + row - sequence.first_row;
  const int slot = position % page_tokens;
  const bool clear_next = slot % 2 == 0 && row == sequence.first_row + sequence.rows - 1;
  const int page = work.batch.pages[sequence.first_page + position / page_tokens];
  std::byte* panels = work.cache.pages + page * work.cache.page_stride;
  for (int head = 0; head < heads.kv_heads; ++head, panels += 2 * work.packed.panel_bytes) {
    const float* key = queries + (heads.query_heads + head) * size;
    store_key<S>(key, work.cache, slot, panels);
    store_value<S>(key + heads.kv_heads * size, work, slot, panels + work.packed.panel_bytes,
                   clear_next);
  }
}

}  // namespace infersweep::kernels::cpu
