#pragma once

#include "cpu/simd/product.hpp"
#include "cpu/simd/tokens.hpp"

namespace infersweep::kernels::cpu {

/// Runs one LatentTask. All heads meet the same tokens, so the queries are the panel, with a head
/// in each lane, and a block of gathered tokens makes the rows.
template <class S>
class LatentAttention {
 public:
  LatentAttention(const LatentQueries& queries, const LatentTask& task,
                  const LatentScratch& scratch)
      : queries_(queries),
        task_(task),
        scratch_(scratch),
        sequence_(queries.batch.sequences[queries.batch.row_sequences[task.row]]),
        position_(sequence_.first_position + task.row - sequence_.first_row),
        visible_(queries.cache.entries_at(position_)),
        width_(queries.cache.width),
        columns_((task.heads + 15) / 16 * 16) {
    load_queries();
  }

  void add_scores(const float* head_weights, float* totals) const {
    for (int first = 0; first < visible_; first += latent_block) {
      const int count = smaller(latent_block, visible_ - first);
      score_block(count, [&](int index) { return entry(first + index); });
      for (int token = 0; token < count; ++token) {
        Floats<S> total{};
        for (int head = 0; head < task_.heads; head += S::lanes) {
          const Floats<S> weights =
              load<S>(head_weights + task_.first_head + head, task_.heads - head);
          total = S::fma(weights, larger(load<S>(score(token, head)), Floats<S>{}), total);
        }
        totals[first + token] += sum_lanes<S>(total);
      }
    }
  }

  void find_peaks(int block_tokens, Rows<float> peaks) const {
    for (int first = 0; first < visible_; first += latent_block) {
      const int count = smaller(latent_block, visible_ - first);
      score_block(count, [&](int index) { return entry(first + index); });
      for (int head = 0; head < task_.heads; ++head) {
        float& peak = peaks.data[head * peaks.width + first / block_tokens];
        peak = first % block_tokens == 0 ? -infinity : peak;
        for (int token = 0; token < count; ++token) {
          peak = larger(peak, *score(token, head));
        }
      }
    }
  }

  void attend(const LatentWork& work) {
    const Rows<const std::int32_t>& selected = work.selected;
    const bool is_sparse = selected.data != nullptr && visible_ > selected.width;
    const std::size_t row = task_.row;
    const std::int32_t* positions = is_sparse ? selected.data + row * selected.width : nullptr;
    const int entries = is_sparse ? selected.width : visible_;
    const int tokens = entries + smaller(work.window, position_ + 1);
    const auto token_at = [&](int index) -> const std::byte* {
      if (index < entries) {
        return entry(is_sparse ? positions[index] : index);
      }
      return cached_entry<S>(work.recent.pages, sequence_, work.recent.cache,
                             position_ + 1 - tokens + index);
    };
    const int value_columns = (work.output.size + 15) / 16 * 16;
    for (int head = 0; head < latent_task_heads; ++head) {
      // A sink is a first score with no value.
      const bool has_sink = work.sinks != nullptr && head < task_.heads;
      peaks_[head] = has_sink ? work.sinks[task_.first_head + head] * log2_e : -infinity;
      totals_[head] = has_sink ? 1 : 0;
    }
    for (int first = 0; first < tokens; first += latent_block) {
      const int count = smaller(latent_block, tokens - first);
      score_block(count, [&](int index) { return token_at(first + index); });
      weigh(count, work.scale * queries_.cache.scale * log2_e, first > 0 ? value_columns : 0);
      pair_values(count, value_columns);
      const Product sums{.inputs = reinterpret_cast<const std::byte*>(scratch_.weights),
                         .input_stride = latent_block * sizeof(Operand),
                         .panel = reinterpret_cast<const std::byte*>(scratch_.values),
                         .panel_stride = latent_row_words * sizeof(std::uint32_t),
                         .steps = (count + 1) / 2,
                         .sums = scratch_.sums,
                         .sum_stride = latent_row_words,
                         .accumulate = first > 0};
      multiply<S, Arithmetic::bf16>(sums, task_.heads, value_columns);
    }
    for (int head = 0; head < task_.heads; ++head) {
      Bf16* output = head_in(work.output, head);
      const float factor = queries_.cache.scale / totals_[head];
      for (int at = 0; at < work.output.size; at += S::lanes) {
        store<S>(output + at, load<S>(sums_of(head) + at) * factor, work.output.size - at);
      }
    }
  }

 private:
  using Operand = typename S::Operand;
  using Words = typename S::Words;

  template <class Element>
  [[nodiscard]] Element* head_in(const Heads<Element>& heads, int head) const {
    const std::size_t row = task_.row;
    return heads.data + row * heads.row_stride + (task_.first_head + head) * heads.head_stride;
  }

  [[nodiscard]] float* score(int token, int head) const {
    return scratch_.scores + token * latent_task_heads + head;
  }

  [[nodiscard]] float* sums_of(int head) const { return scratch_.sums + head * latent_row_words; }

  [[nodiscard]] Operand* key(int token) const {
    return reinterpret_cast<Operand*>(scratch_.keys) + token * width_;
  }

  void load_queries() const {
    for (int head = 0; head < columns_; ++head) {
      const Bf16* query = head_in(queries_.heads, smaller(head, task_.heads - 1));
      for (int pair = 0; pair < width_ / 2; ++pair) {
        scratch_.queries[pair * latent_task_heads + head] =
            load_as<std::uint32_t>(query + 2 * pair);
      }
    }
  }

  void gather(const std::byte* token, Operand* operand) const {
    for (int at = 0; at < width_; at += 2 * S::lanes) {
      const Words pairs = queries_.cache.format == CacheFormat::fp8
                              ? cached_fp8_pairs<S>(token + at)
                              : load_as<Words>(token + at * sizeof(Bf16));
      if constexpr (multiplies_bf16<S>) {
        std::memcpy(operand + at, &pairs, sizeof pairs);
      } else {
        const auto* values = reinterpret_cast<const Bf16*>(&pairs);
        store<S>(operand + at, load<S>(values));
        store<S>(operand + at + S::lanes, load<S>(values + S::lanes));
      }
    }
  }

  [[nodiscard]] const std::byte* entry(int number) const {
    return cached_entry<S>(queries_.batch.pages, sequence_, queries_.cache, number);
  }

  /// Scores `count` tokens, whose addresses `token_at(index)` gives.
  template <class TokenAt>
  void score_block(int count, TokenAt token_at) const {
    for (int token = 0; token < count; ++token) {
      gather(token_at(token), key(token));
    }
    const Product scores{.inputs = reinterpret_cast<const std::byte*>(key(0)),
                         .input_stride = width_ * sizeof(Operand),
                         .panel = reinterpret_cast<const std::byte*>(scratch_.queries),
                         .panel_stride = latent_task_heads * sizeof(std::uint32_t),
                         .steps = width_ / 2,
                         .sums = scratch_.scores,
                         .sum_stride = latent_task_heads};
    multiply<S, Arithmetic::bf16>(scores, count, columns_);
  }

  /// Turns scores into weights relative to each head's peak so far, and scales `summed` columns of
  /// its earlier sums to match.
  void weigh(int count, float scale, int summed) {
    auto* weights = reinterpret_cast<Operand*>(scratch_.weights);
    for (int head = 0; head < task_.heads; head += S::lanes) {
      const Floats<S> earlier_peak = load<S>(peaks_ + head);
      Floats<S> peak = earlier_peak;
      for (int token = 0; token < count; ++token) {
        peak = larger(load<S>(score(token, head)) * scale, peak);
      }
      const Floats<S> decay = exp2<S>(earlier_peak - peak);
      Floats<S> total = load<S>(totals_ + head) * decay;
      for (int token = 0; token < count + count % 2; ++token) {
        Operand rounded[S::lanes]{};
        if (token < count) {
          const Floats<S> power = S::fma(load<S>(score(token, head)), splat<S>(scale), -peak);
          store<S>(rounded, exp2<S, Accuracy::bf16>(power));
        }
        total += load<S>(rounded);
        for (int lane = 0; lane < S::lanes; ++lane) {
          weights[(head + lane) * latent_block + token] = rounded[lane];
        }
      }
      store<S>(peaks_ + head, peak);
      store<S>(totals_ + head, total);
      for (int lane = 0; lane < smaller(S::lanes, task_.heads - head); ++lane) {
        float* sums = sums_of(head + lane);
        for (int at = 0; decay[lane] != 1 && at < summed; at += S::lanes) {
          store<S>(sums + at, load<S>(sums + at) * decay[lane]);
        }
      }
    }
  }

  /// Makes a panel of the gathered tokens. A last one alone is paired with itself, at no weight.
  void pair_values(int count, int columns) const {
    for (int token = 0; token < count; token += 2) {
      const Operand* even = key(token);
      const Operand* odd = key(smaller(token + 1, count - 1));
      for (int at = 0; at < columns; at += S::lanes) {
        const Words pairs = reinterpret_cast<Words>(load<S>(even + at)) >> 16 |
                            reinterpret_cast<Words>(load<S>(odd + at));
        std::memcpy(scratch_.values + token / 2 * latent_row_words + at, &pairs, sizeof pairs);
      }
    }
  }

  const LatentQueries& queries_;
  const LatentTask& task_;
  const LatentScratch& scratch_;
  const SequenceSpan sequence_;
  const int position_;
  const int visible_;
  const int width_;
  const int columns_;               ///< This counts the heads, padded with repeats of the last.
  float peaks_[latent_task_heads];  ///< These are exponents of two.
  float totals_[latent_task_heads];
};

}  // namespace infersweep::kernels::cpu
