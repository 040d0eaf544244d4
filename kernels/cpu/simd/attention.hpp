#pragma once

#include "cpu/simd/product.hpp"

namespace infersweep::kernels::cpu {

/// Runs one AttentionTask. Only a tile of scores, attention_tile_queries by key_block, ever exists.
/// All heads of a group go through their keys and values together, so those are read once.
template <class S>
class Attention {
 public:
  Attention(const AttentionWork& work, const AttentionTask& task)
      : work_(work),
        task_(task),
        sequence_(work.batch.sequences[task.sequence]),
        group_(work.cache.heads.query_heads / work.cache.heads.kv_heads),
        size_(work.packed.padded_size),
        row_floats_(size_ + softmax_trailer) {}

  void attend(const AttentionScratch& scratch) const {
    load_queries(reinterpret_cast<Operand*>(scratch.queries));
    for (int block = task_.first_block; block < task_.first_block + task_.blocks; ++block) {
      bool is_cold = true;
      for (int first = 0; first < task_.queries; first += attention_tile_queries) {
        const int count = smaller(attention_tile_queries, task_.queries - first);
        if (visible_keys(first + count - 1, block) == 0) {
          continue;
        }
        // The first block needs no merging, and partial results are merged by another task.
        const bool merges = task_.partials == nullptr && block > 0;
        float* rows = task_.partials != nullptr ? task_.partials : scratch.merged;
        rows += first * row_floats_;
        attend_block(first, count, block, is_cold, scratch, merges ? scratch.block : rows);
        for (int query = 0; merges && query < count; ++query) {
          if (visible_keys(first + query, block) > 0) {
            merge(rows + query * row_floats_, scratch.block + query * row_floats_);
          }
        }
        is_cold = false;
      }
    }
    for (int query = 0; task_.partials == nullptr && query < task_.queries; ++query) {
      write_output(query, scratch.merged + query * row_floats_);
    }
  }

  void merge_partials() const {
    for (int query = 0; query < task_.queries; ++query) {
      float* merged = task_.partials + query * row_floats_;
      for (int block = 1; visible_keys(query, block) > 0; ++block) {
        merge(merged, merged + block * task_.queries * row_floats_);
      }
      write_output(query, merged);
    }
  }

 private:
  using Operand = typename S::Operand;

  [[nodiscard]] int token(int query) const { return (task_.first_query + query) / group_; }

  /// The query's place in a matrix whose rows start with the query heads.
  template <class Element>
  [[nodiscard]] Element* head_in(const Rows<Element>& rows, int query) const {
    const std::size_t row = sequence_.first_row + token(query);
    const int head = task_.kv_head * group_ + (task_.first_query + query) % group_;
    return rows.data + row * rows.width + head * work_.cache.heads.head_size;
  }

  [[nodiscard]] int visible_keys(int query, int block) const {
    const int keys = sequence_.first_position + token(query) + 1;
    return larger(0, smaller(keys - block * key_block, key_block));
  }

  [[nodiscard]] const std::byte* key_panel(int position) const {
    const int page = work_.batch.pages[sequence_.first_page + position / page_tokens];
    return work_.cache.pages + page * work_.cache.page_stride +
           task_.kv_head * 2 * work_.packed.panel_bytes;
  }

  void load_queries(Operand* operands) const {
    const int head_size = work_.cache.heads.head_size;
    for (int query = 0; query < task_.queries; ++query) {
      const float* head = head_in(work_.qkv, query);
      for (int at = 0; at < size_; at += S::lanes) {
        store<S>(operands + query * size_ + at, load<S>(head + at, head_size - at));
      }
    }
  }

  /// Fills `count` softmax rows from one block of keys. A cold block is not yet in cache: its
  /// values are then fetched while its keys are multiplied, and the next block's keys after that.
  void attend_block(int first, int count, int block, bool is_cold, const AttentionScratch& scratch,
                    float* rows) const {
    const int start = block * key_block;
    const int keys = visible_keys(first + count - 1, block);
    const std::size_t panel_bytes = work_.packed.panel_bytes;
    const auto* queries = reinterpret_cast<const Operand*>(scratch.queries) + first * size_;
    for (int key = 0; key < keys; key += page_tokens) {
      const Product scores{.inputs = reinterpret_cast<const std::byte*>(queries),
                           .input_stride = size_ * sizeof(Operand),
                           .panel = key_panel(start + key),
                           .panel_stride = panel_row_bytes,
                           .steps = size_ / 2,
                           .sums = scratch.scores + key,
                           .sum_stride = key_block};
      const auto values = reinterpret_cast<std::uintptr_t>(scores.panel + panel_bytes);
      multiply<S, WeightFormat::bf16>(scores, count, page_tokens, is_cold ? values : 0);
    }

    auto* weights = reinterpret_cast<Operand*>(scratch.weights);
    // Two passes, so that one query's chain of maxima overlaps the next one's.
    int visible[attention_tile_queries];
    for (int query = 0; query < count; ++query) {
      visible[query] = visible_keys(first + query, block);
      rows[query * row_floats_ + size_] =
          find_peak(scratch.scores + query * key_block, visible[query]);
    }
    for (int query = 0; query < count; ++query) {
      float* trailer = rows + query * row_floats_ + size_;
      trailer[1] = weigh(scratch.scores + query * key_block, visible[query], keys, trailer[0],
                         weights + query * key_block);
    }

    const int next_keys = is_cold ? visible_keys(task_.queries - 1, block + 1) : 0;
    for (int key = 0; key < keys; key += page_tokens) {
      const Product sums{.inputs = reinterpret_cast<const std::byte*>(weights + key),
                         .input_stride = key_block * sizeof(Operand),
                         .panel = key_panel(start + key) + panel_bytes,
                         .panel_stride = size_ * sizeof(std::uint32_t),
                         .steps = (smaller(page_tokens, keys - key) + 1) / 2,
                         .sums = rows,
                         .sum_stride = static_cast<std::size_t>(row_floats_),
                         .accumulate = key > 0};
      const std::byte* next = key < next_keys ? key_panel(start + key_block + key) : nullptr;
      multiply<S, WeightFormat::bf16>(sums, count, size_, reinterpret_cast<std::uintptr_t>(next));
    }
  }

  /// The largest visible score, as a power of two. Masks the rest of the last visible vector.
  float find_peak(float* scores, int visible) const {
    Floats<S> largest = splat<S>(-infinity);
    int key = 0;
    for (; key + 2 * S::lanes <= visible; key += 2 * S::lanes) {
      largest = larger(largest, larger(load<S>(scores + key), load<S>(scores + key + S::lanes)));
    }
    for (; key < visible; key += S::lanes) {
      const Floats<S> masked =
          lane_numbers<S>() < visible - key ? load<S>(scores + key) : -infinity;
      store<S>(scores + key, masked);
      largest = larger(largest, masked);
    }
    return max_lane<S>(largest) * (work_.scale * log2_e);
  }

  /// Turns the visible scores into unnormalised weights, and zeroes the rest up to `keys`. Returns
  /// their sum as they were stored: dividing by the unrounded one would scale the whole output.
  float weigh(const float* scores, int visible, int keys, float peak, Operand* weights) const {
    const Floats<S> scale = splat<S>(work_.scale * log2_e);
    Floats<S> total{};
    int key = 0;
    for (; key < visible; key += S::lanes) {
      const auto weight =
          exp2<S, Accuracy::bf16>(S::fma(load<S>(scores + key), scale, splat<S>(-peak)));
      store<S>(weights + key, weight);
      total += load<S>(weights + key);
    }
    for (; key < keys; key += S::lanes) {
      store<S>(weights + key, Floats<S>{});
    }
    return sum_lanes<S>(total);
  }

  void merge(float* merged, const float* block) const {
    const float rise = block[size_] - merged[size_];
    const float decay = exp2<S>(splat<S>(-__builtin_fabsf(rise)))[0];
    const float merged_factor = rise > 0 ? decay : 1;
    const float block_factor = rise > 0 ? 1 : decay;
    for (int at = 0; at < size_; at += S::lanes) {
      store<S>(merged + at, S::fma(load<S>(block + at), splat<S>(block_factor),
                                   load<S>(merged + at) * merged_factor));
    }
    merged[size_] = larger(merged[size_], block[size_]);
    merged[size_ + 1] = merged[size_ + 1] * merged_factor + block[size_ + 1] * block_factor;
  }

  void write_output(int query, const float* merged) const {
    const int head_size = work_.cache.heads.head_size;
    const float factor = 1 / merged[size_ + 1];
    Bf16* output = head_in(work_.output, query);
    for (int at = 0; at < head_size; at += S::lanes) {
      store<S>(output + at, load<S>(merged + at) * factor, head_size - at);
    }
  }

  const AttentionWork& work_;
  const AttentionTask& task_;
  const SequenceSpan sequence_;
  const int group_;
  const int size_;
  const int row_floats_;
};

}  // namespace infersweep::kernels::cpu
