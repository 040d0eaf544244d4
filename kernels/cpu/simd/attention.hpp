#pragma once

#include "cpu/simd/codes.hpp"
#include "cpu/simd/product.hpp"

namespace infersweep::kernels::cpu {

/// Runs one AttentionTask. Only a tile of scores, attention_tile_queries by key_block, ever exists.
/// All heads of a group go through their keys and values together, so those are read once.
template <class S>
class Attention {
 public:
  Attention(const AttentionWork& work, const AttentionTask& task, const AttentionScratch& scratch)
      : work_(work),
        task_(task),
        scratch_(scratch),
        sequence_(work.batch.sequences[task.sequence]),
        group_(work.cache.heads.query_heads / work.cache.heads.kv_heads),
        size_(work.packed.padded_size),
        row_floats_(size_ + softmax_trailer),
        panel_bytes_(sizeof(Bf16) * size_ * page_tokens),
        scale_(work.softmax.scale * work.cache.key_scale * log2_e) {
    for (int query = 0; query < task.queries; ++query) {
      tokens_[query] = (task.first_query + query) / group_;
    }
    // A task of sparse attention has the queries of one token.
    const Rows<const std::int32_t>& lists = work.softmax.blocks;
    if (lists.data != nullptr &&
        (sequence_.first_position + token(0)) / work.softmax.block_tokens >= lists.width) {
      const std::size_t row = sequence_.first_row + token(0);
      listed_ = lists.data + (row * work.cache.heads.kv_heads + task.kv_head) * lists.width;
    }
  }

  void attend() const {
    const bool merges = task_.partials == nullptr;  // Otherwise another task does.
    load_queries(reinterpret_cast<Operand*>(scratch_.queries));
    for (int query = 0; merges && query < task_.queries; ++query) {
      start_merging(query, scratch_.merged + query * row_floats_);
    }
    for (int block = task_.first_block; block < task_.first_block + task_.blocks; ++block) {
      if (!has_listed_page(block)) {
        continue;
      }
      bool is_cold = work_.cache.format == CacheFormat::bf16;
      if (!is_cold) {
        unpack(block);
      }
      for (int first = 0; first < task_.queries; first += attention_tile_queries) {
        const int count = smaller(attention_tile_queries, task_.queries - first);
        if (keys_end(first + count - 1, block) <= keys_start(first, block)) {
          continue;
        }
        attend_block(first, count, block, is_cold,
                     merges ? scratch_.block : task_.partials + first * row_floats_);
        for (int query = 0; merges && query < count; ++query) {
          if (sees(first + query, block)) {
            merge(scratch_.merged + (first + query) * row_floats_,
                  scratch_.block + query * row_floats_);
          }
        }
        is_cold = false;
      }
    }
    for (int query = 0; merges && query < task_.queries; ++query) {
      write_output(query, scratch_.merged + query * row_floats_);
    }
  }

  void merge_partials() const {
    for (int query = 0; query < task_.queries; ++query) {
      start_merging(query, scratch_.merged);
      for (int index = 0; index < task_.blocks; ++index) {
        if (sees(query, task_.first_block + index)) {
          merge(scratch_.merged, task_.partials + (index * task_.queries + query) * row_floats_);
        }
      }
      write_output(query, scratch_.merged);
    }
  }

 private:
  using Operand = typename S::Operand;

  [[nodiscard]] int token(int query) const { return tokens_[query]; }

  [[nodiscard]] int head(int query) const {
    return task_.kv_head * group_ + (task_.first_query + query) % group_;
  }

  /// Returns the query's place in a matrix whose rows start with the query heads.
  template <class Element>
  [[nodiscard]] Element* head_in(const Rows<Element>& rows, int query) const {
    const std::size_t row = sequence_.first_row + token(query);
    return rows.data + row * rows.width + head(query) * work_.cache.heads.head_size;
  }

  // These bound the keys of a block that a query sees.

  [[nodiscard]] int keys_start(int query, int block) const {
    const int window = work_.softmax.window;
    const int first = window > 0 ? sequence_.first_position + token(query) + 1 - window : 0;
    return larger(0, smaller(first - block * key_block, key_block));
  }

  [[nodiscard]] int keys_end(int query, int block) const {
    const int keys = sequence_.first_position + token(query) + 1;
    return larger(0, smaller(keys - block * key_block, key_block));
  }

  [[nodiscard]] bool sees(int query, int block) const {
    return keys_start(query, block) < keys_end(query, block) && has_listed_page(block);
  }

  /// Returns whether sparse attention, if there is any, sees the page of this position.
  [[nodiscard]] bool is_listed(int position) const {
    bool found = listed_ == nullptr;
    for (int index = 0; !found && index < work_.softmax.blocks.width; ++index) {
      found = listed_[index] == position / work_.softmax.block_tokens;
    }
    return found;
  }

  [[nodiscard]] bool has_listed_page(int block) const {
    bool found = listed_ == nullptr;
    for (int key = 0; !found && key < keys_end(0, block); key += page_tokens) {
      found = is_listed(block * key_block + key);
    }
    return found;
  }

  void hide_page(int key, int queries) const {
    for (int query = 0; query < queries; ++query) {
      for (int at = key; at < key + page_tokens; at += S::lanes) {
        store<S>(scratch_.scores + query * score_stride + at, splat<S>(-infinity));
      }
    }
  }

  [[nodiscard]] const std::byte* stored_panels(int position) const {
    const int page = work_.batch.pages[sequence_.first_page + position / page_tokens];
    return work_.cache.pages + page * work_.cache.page_stride +
           task_.kv_head * 2 * work_.packed.panel_bytes;
  }

  [[nodiscard]] std::byte* unpacked_panels(int position) const {
    return scratch_.panels + position % key_block / page_tokens * 2 * panel_bytes_;
  }

  /// Returns a page's keys in bf16, which its values follow.
  [[nodiscard]] const std::byte* key_panel(int position) const {
    return work_.cache.format == CacheFormat::bf16 ? stored_panels(position)
                                                   : unpacked_panels(position);
  }

  void unpack(int block) const {
    const int end = keys_end(task_.queries - 1, block);
    for (int key = keys_start(0, block) / page_tokens * page_tokens; key < end;
         key += page_tokens) {
      const std::byte* codes = stored_panels(block * key_block + key);
      std::byte* values = unpacked_panels(key);
      for (std::size_t at = 0; at < panel_bytes_; at += 2 * S::lanes) {
        prefetch(reinterpret_cast<std::uintptr_t>(codes + at) + streaming_distance);
        const auto pairs = cached_fp8_pairs<S>(codes + at);
        std::memcpy(values + at * sizeof(Bf16), &pairs, sizeof pairs);
      }
    }
  }

  /// A sink is a first score with no value.
  void start_merging(int query, float* merged) const {
    const float* sinks = work_.softmax.sinks;
    std::memset(merged, 0, size_ * sizeof(float));
    merged[size_] = sinks == nullptr ? -infinity : sinks[head(query)] * log2_e;
    merged[size_ + 1] = 1;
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

  /// Fetches the keys or values of a block's pages, each as a stream, during products of `rows` by
  /// `columns` that cover a block.
  [[nodiscard]] Lookahead fetching(int block, std::size_t offset, int rows, int columns) const {
    if (keys_end(task_.queries - 1, block) == 0) {  // In a decode, the next head is the next task.
      if (sequence_.rows > 1 || work_.softmax.window > 0) {
        return no_lookahead(scratch_.queries);
      }
      block = 0;
      offset += 2 * panel_bytes_;
    }
    const int end = keys_end(task_.queries - 1, block);
    const auto address_of = [&](int page) {
      const int key = smaller(page * page_tokens, end - 1);
      return reinterpret_cast<std::uintptr_t>(stored_panels(block * key_block + key)) + offset;
    };
    const std::uintptr_t first = address_of(0);
    return {first,
            (bytes_per_step<S, Arithmetic::bf16>(rows, columns) + 3) / 4,
            true,
            {address_of(1) - first, address_of(2) - first, address_of(3) - first}};
  }

  /// Fills `count` softmax rows from one block of keys. A cold block is not yet in cache: its
  /// values are then fetched while its keys are multiplied, and the next block's keys after that.
  void attend_block(int first, int count, int block, bool is_cold, float* rows) const {
    const int start = block * key_block;
    const int first_key = keys_start(first, block) / page_tokens * page_tokens;
    const int keys = keys_end(first + count - 1, block);
    const auto* queries = reinterpret_cast<const Operand*>(scratch_.queries) + first * size_;
    Lookahead lookahead =
        is_cold ? fetching(block, panel_bytes_, count, page_tokens) : no_lookahead(queries);
    for (int key = first_key; key < keys; key += page_tokens) {
      if (!is_listed(start + key)) {
        hide_page(key, count);
        continue;
      }
      const Product scores{.inputs = reinterpret_cast<const std::byte*>(queries),
                           .input_stride = size_ * sizeof(Operand),
                           .panel = key_panel(start + key),
                           .panel_stride = panel_row_bytes,
                           .steps = size_ / 2,
                           .sums = scratch_.scores + key,
                           .sum_stride = score_stride};
      const int columns = smaller(page_tokens, (keys - key + 15) / 16 * 16);
      multiply<S, Arithmetic::bf16>(scores, count, columns, lookahead);
    }

    // Two passes, so that one query's chain of maxima overlaps the next one's.
    int visible[attention_tile_queries];
    for (int query = 0; query < count; ++query) {
      float* scores = scratch_.scores + query * score_stride;
      const int hidden = keys_start(first + query, block);
      for (int key = 0; key < hidden; ++key) {
        scores[key] = -infinity;
      }
      visible[query] = hidden < key_block ? keys_end(first + query, block) : 0;
      rows[query * row_floats_ + size_] = find_peak(scores, visible[query]);
    }
    for (int query = 0; query < count; ++query) {
      float* trailer = rows + query * row_floats_ + size_;
      trailer[1] = weigh(scratch_.scores + query * score_stride, visible[query], keys, trailer[0]);
    }

    lookahead = is_cold ? fetching(block + 1, 0, count, size_) : no_lookahead(queries);
    bool has_sums = false;
    for (int key = first_key; key < keys; key += page_tokens) {
      if (!is_listed(start + key)) {
        continue;
      }
      const Product sums{
          .inputs = reinterpret_cast<const std::byte*>(scratch_.scores) + key * sizeof(Operand),
          .input_stride = score_stride * sizeof(float),
          .panel = key_panel(start + key) + panel_bytes_,
          .panel_stride = size_ * sizeof(std::uint32_t),
          .steps = (smaller(page_tokens, keys - key) + 1) / 2,
          .sums = rows,
          .sum_stride = static_cast<std::size_t>(row_floats_),
          .accumulate = has_sums};
      multiply<S, Arithmetic::bf16>(sums, count, size_, lookahead);
      has_sums = true;
    }
  }

  /// Returns the largest visible score, as a power of two. Masks the rest of the last visible
  /// vector.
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
    return max_lane<S>(largest) * scale_;
  }

  /// Turns the visible scores into unnormalised weights, in place so that all stays in L1, and
  /// zeroes the rest up to `keys`. Returns their sum as they were stored: dividing by the unrounded
  /// one would scale the whole output.
  float weigh(float* scores, int visible, int keys, float peak) const {
    auto* weights = reinterpret_cast<Operand*>(scores);
    const Floats<S> scale = splat<S>(scale_);
    Floats<S> total{};
    int key = 0;
    _Pragma("GCC unroll 4") for (; key < visible; key += S::lanes) {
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
    const float factor = work_.cache.value_scale / merged[size_ + 1];
    Bf16* output = head_in(work_.output, query);
    for (int at = 0; at < head_size; at += S::lanes) {
      store<S>(output + at, load<S>(merged + at) * factor, head_size - at);
    }
  }

  const AttentionWork& work_;
  const AttentionTask& task_;
  const AttentionScratch& scratch_;
  const SequenceSpan sequence_;
  const int group_;
  const int size_;
  const int row_floats_;
  const std::size_t panel_bytes_;  ///< This is a panel's size in bf16.
  const float scale_;
  const std::int32_t* listed_ = nullptr;  ///< Sparse attention sees only these blocks of tokens.
  /// It holds each query's token, to save dividing for each block.
  int tokens_[attention_task_queries];
};

}  // namespace infersweep::kernels::cpu
