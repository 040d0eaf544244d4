#pragma once

#include "cpu/kernel_set.hpp"
#include "cpu/simd/norm.hpp"

namespace infersweep::kernels::cpu {

template <class S>
void rotate_head(float* head, int size, const float* angles, const float* norm, float epsilon) {
  if (norm != nullptr) {
    rms_norm<S>(head, size, norm, epsilon, head);
  }
  const int half = size / 2;
  for (int at = 0; at < half; at += S::lanes) {
    const int count = half - at;
    const Floats<S> cosine = load<S>(angles + at, count);
    const Floats<S> sine = load<S>(angles + half + at, count);
    const Floats<S> first = load<S>(head + at, count);
    const Floats<S> second = load<S>(head + half + at, count);
    store<S>(head + at, first * cosine - second * sine, count);
    store<S>(head + half + at, second * cosine + first * sine, count);
  }
}

/// Writes one token's key down its column of a key panel.
template <class S>
void store_key(const float* key, int size, int slot, Bf16* panel) {
  for (int at = 0; at < size; at += S::lanes) {
    Bf16 rounded[S::lanes];
    store<S>(rounded, load<S>(key + at, size - at));
    const int count = smaller(S::lanes, size - at);
    for (int lane = 0; lane < count; lane += 2) {
      std::memcpy(panel + (at + lane) * page_tokens + 2 * slot, rounded + lane, 2 * sizeof(Bf16));
    }
  }
}

/// Writes one token's value into its half of each word in a row of a value panel. With
/// `clear_next`, the other halves are zeroed: they are multiplied by a zero weight until the next
/// token arrives, and a NaN left by the page's last owner would survive that.
template <class S>
void store_value(const float* value, int size, Bf16* halves, bool clear_next) {
  for (int at = 0; at < size; at += S::lanes) {
    Bf16 rounded[S::lanes];
    store<S>(rounded, load<S>(value + at, size - at));
    const int count = smaller(S::lanes, size - at);
    for (int lane = 0; lane < count; ++lane) {
      halves[2 * (at + lane)] = rounded[lane];
      if (clear_next) {
        halves[2 * (at + lane) + 1] = Bf16{0};
      }
    }
  }
}

template <class S>
void rope_and_store(const RopeWork& work, int row) {
  const HeadLayout& heads = work.cache.heads;
  const int size = heads.head_size;
  const float* angles = work.angles.data + static_cast<std::size_t>(row) * size;
  float* queries = work.qkv.data + static_cast<std::size_t>(row) * work.qkv.width;
  for (int head = 0; head < heads.query_heads; ++head) {
    rotate_head<S>(queries + head * size, size, angles, work.norms.query, work.norms.epsilon);
  }

  const SequenceSpan& sequence = work.batch.sequences[work.batch.row_sequences[row]];
  const int position = sequence.first_position + row - sequence.first_row;
  const int slot = position % page_tokens;
  const bool clear_next = slot % 2 == 0 && row == sequence.first_row + sequence.rows - 1;
  const int page = work.batch.pages[sequence.first_page + position / page_tokens];
  std::byte* panels = work.cache.pages + page * work.cache.page_stride;
  for (int head = 0; head < heads.kv_heads; ++head, panels += 2 * work.packed.panel_bytes) {
    float* key = queries + (heads.query_heads + head) * size;
    rotate_head<S>(key, size, angles, work.norms.key, work.norms.epsilon);
    store_key<S>(key, size, slot, reinterpret_cast<Bf16*>(panels));

    auto* values = reinterpret_cast<Bf16*>(panels + work.packed.panel_bytes);
    store_value<S>(key + heads.kv_heads * size, size,
                   values + slot / 2 * 2 * work.packed.padded_size + slot % 2, clear_next);
  }
}

}  // namespace infersweep::kernels::cpu
