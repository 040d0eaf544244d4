#pragma once

// Sampling. A block makes several passes over one row of logits, which stays in the cache. Nothing
// is sorted, and no sum depends on timing, so a seed gives the same token every time.

#include "gpu/device/reduce.cuh"

namespace infersweep::kernels::gpu {

class Sampler {
 public:
  GPU_FUNCTION explicit Sampler(const SampleArguments& arguments)
      : logits_(arguments.logits.row(block_index())),
        seen_(arguments.seen.row(block_index())),
        edits_(arguments.edits.of(block_index())),
        edit_count_(arguments.edits.count_of(block_index())),
        request_(arguments.requests[block_index()]),
        size_(arguments.logits.width),
        threads_(arguments.threads) {}

  GPU_FUNCTION void run(SampleResult& result) {
    const Ranked best = best_after(Ranked::first());
    const float total = sum([&](float logit) { return fast_exp2((logit - best.value) * log2_e); });
    const float log_total = fast_log2(total) / log2_e;
    const auto report = [&](ScoredToken& target, int token) {
      if (thread_index() == 0) {
        target = {token, logits_[token] - best.value - log_total};
      }
    };

    const int top_count = smaller(request_.top_logprobs, size_);
    Ranked next = best;
    for (int place = 0; place < top_count; ++place) {
      next = place == 0 ? best : best_after(next);
      report(result.top[place], next.index);
    }
    if (thread_index() == 0) {
      result.top_count = top_count;
      result.rank = 0;
    }
    if (request_.given_token >= 0) {
      const float own = logits_[request_.given_token];
      const float rank = sum([&](float logit) { return logit >= own ? 1.0F : 0.0F; });
      if (thread_index() == 0) {
        result.rank = static_cast<int>(rank);  // A float counts exactly up to 2^24.
      }
      report(result.chosen, request_.given_token);
      return;
    }

    is_penalising_ = request_.penalises();
    if (edit_count_ > 0) {
      apply_edits();
    }
    const Ranked likeliest = is_penalising_ || edit_count_ > 0 ? best_after(Ranked::first()) : best;
    const bool draws = request_.temperature > 0 && total < infinity;  // A NaN fails this too.
    const int token = draws ? draw(likeliest) : likeliest.index;
    if (edit_count_ > 0) {
      undo_edits();
    }
    report(result.chosen, token);
  }

 private:
  static constexpr int digits = 256;

  /// Edits the logits in place, so that no pass has to look a token up. Each pass applies the
  /// repetition penalty as it reads, so a seen token gets the value that the penalty turns into the
  /// edited one.
  GPU_FUNCTION void apply_edits() const {
    barrier();
    for (int index = thread_index(); index < edit_count_; index += threads_) {
      LogitEdit& edit = edits_[index];
      const bool is_seen = is_penalising_ && has_token(seen_, edit.token);
      const float factor = is_seen ? request_.repetition_penalty : 1;
      edit.scratch = logits_[edit.token];
      const float edited = edit.applied(edit.scratch, is_seen, request_);
      logits_[edit.token] = edited > 0 ? edited * factor : edited / factor;
    }
    barrier();
  }

  /// Every pass ends in a reduction, so no thread still reads the edited logits.
  GPU_FUNCTION void undo_edits() const {
    for (int index = thread_index(); index < edit_count_; index += threads_) {
      logits_[edits_[index].token] = edits_[index].scratch;
    }
    barrier();
  }

  /// Calls `visit(logit, token)` for every `stride`-th token. Several loads are started at once,
  /// since a pass would otherwise wait for each.
  template <class Visit>
  GPU_FUNCTION void for_each_logit(int first, int end, int stride, Visit visit) const {
    constexpr int batch = 8;
    GPU_NO_UNROLL
    for (; first < end; first += batch * stride) {
      float logits[batch];
      GPU_UNROLL
      for (int index = 0; index < batch; ++index) {
        logits[index] = logits_[smaller(first + index * stride, end - 1)];
      }
      GPU_UNROLL
      for (int index = 0; index < batch; ++index) {
        if (const int token = first + index * stride; token < end) {
          const bool is_penalised = is_penalising_ && has_token(seen_, token);
          visit(is_penalised ? request_.penalised(logits[index]) : logits[index], token);
        }
      }
    }
  }

  /// The likeliest token of those that `bound` precedes. It is in range even if they are all NaN.
  [[nodiscard]] GPU_FUNCTION Ranked best_after(Ranked bound) const {
    Ranked best{-infinity, size_ - 1};
    for_each_logit(thread_index(), size_, threads_,
                   [&](float logit, int token) { best.improve({logit, token}, bound); });
    return reduce_block(best, threads_, Earlier{});
  }

  template <class Term>
  [[nodiscard]] GPU_FUNCTION float sum(Term term) const {
    float total = 0;
    for_each_logit(thread_index(), size_, threads_,
                   [&](float logit, int /*token*/) { total += term(logit); });
    return reduce_block(total, threads_, Add{});
  }

  /// Returns the highest logit from which the terms add up to `share` of their sum, or to `count`
  /// if that is not 0. The terms are integers, so their sums do not depend on the order of adding.
  template <class Term>
  [[nodiscard]] GPU_FUNCTION float cut_off(int count, float share, Term term) const {
    std::uint32_t rank = 0;
    int goal = count;
    GPU_NO_UNROLL
    for (int shift = 8 * (cut_off_passes - 1); shift >= 0; shift -= 8) {
      const int* totals = sum_by_byte(rank, shift, term);
      if (goal == 0) {
        int all = 0;
        for (int digit = 0; digit < digits; ++digit) {
          all += totals[digit];
        }
        goal = larger(smaller(static_cast<int>(share * static_cast<float>(all)), all), 1);
      }
      int digit = digits - 1;
      for (; digit > 0 && totals[digit] < goal; --digit) {
        goal -= totals[digit];
      }
      rank |= static_cast<std::uint32_t>(digit) << shift;
    }
    return float_of_rank(rank);
  }

  /// Sums the terms of the logits whose ranks begin as `known` does, by their byte at `shift`. The
  /// result lasts until the next call has passed its first barrier.
  template <class Term>
  [[nodiscard]] GPU_FUNCTION const int* sum_by_byte(std::uint32_t known, int shift,
                                                    Term term) const {
    constexpr int banks = 32;
    SampleShared& state = *shared<SampleShared>();
    for (int at = thread_index(); at < digits * banks; at += threads_) {
      state.histogram[at / banks][at % banks] = 0;
    }
    barrier();
    for_each_logit(thread_index(), size_, threads_, [&](float logit, int /*token*/) {
      if (const std::uint32_t rest = (rank_of(logit) ^ known) >> shift; rest < digits) {
        atomic_add(&state.histogram[rest][thread_index() % banks], term(logit));
      }
    });
    barrier();
    for (int digit = thread_index(); digit < digits; digit += threads_) {
      int total = 0;
      for (int bank = 0; bank < banks; ++bank) {
        total += state.histogram[digit][(digit + bank) % banks];
      }
      state.totals[digit] = total;
    }
    barrier();
    return state.totals;
  }

  [[nodiscard]] GPU_FUNCTION int draw(Ranked best) const {
    const float factor = smaller(log2_e / request_.temperature, 1e30F);
    float lowest = -infinity;
    const auto weight = [&](float logit) {
      return logit >= lowest ? fast_exp2((logit - best.value) * factor) : 0;
    };
    if (request_.top_k > 0 && request_.top_k < size_) {
      lowest = cut_off(request_.top_k, 0, [](float /*logit*/) { return 1; });
    }
    if (request_.top_p < 1) {
      const float unit = 0x1p30F / sum(weight);
      const auto whole_units = [&](float logit) {
        return static_cast<int>(__builtin_rintf(weight(logit) * unit));
      };
      lowest = fast_max(lowest, cut_off(0, request_.top_p, whole_units));
    }
    if (request_.min_p > 0) {
      lowest = fast_max(lowest, best.value + fast_log2(request_.min_p) / factor);
    }
    return find(request_.uniform * sum(weight), weight, best.index);
  }

  /// The token at which the running sum of weights passes `remaining`. Each round gives every warp
  /// a part of the range, and keeps the part in which that happens.
  template <class Weight>
  [[nodiscard]] GPU_FUNCTION int find(float remaining, Weight weight, int fallback) const {
    const int warps = threads_ / lanes;
    int first = 0;
    for (int count = size_; count > 1;) {
      const int part = (count + warps - 1) / warps;
      const int end = first + smaller(count, (warp_index() + 1) * part);
      float mass = 0;
      for_each_logit(first + warp_index() * part + lane_index(), end, lanes,
                     [&](float logit, int /*token*/) { mass += weight(logit); });

      // If rounding leaves the sum short, the last part with any weight is kept.
      int chosen = -1;
      float before_chosen = 0;
      float before = 0;
      visit_warp_results(mass, threads_, Add{}, [&](int warp, float part_mass) {
        if (part_mass > 0 && before <= remaining) {
          chosen = warp;
          before_chosen = before;
        }
        before += part_mass;
      });
      if (chosen < 0) {
        return fallback;
      }
      remaining -= before_chosen;
      first += chosen * part;
      count = smaller(part, count - chosen * part);
    }
    return first;
  }

  float* logits_;
  const TokenSetWord* seen_;
  LogitEdit* edits_;
  int edit_count_;
  SampleRequest request_;
  int size_;
  int threads_;
  bool is_penalising_ = false;  ///< Log-probabilities are found first, from the logits as they are.
};

}  // namespace infersweep::kernels::gpu
