#pragma once

// These sample without sorting: top-k and top-p are thresholds on a token's weight, found by
// bisection.

#include "cpu/kernel_set.hpp"
#include "cpu/simd/vectors.hpp"

namespace infersweep::kernels::cpu {

/// Returns the first token with the largest logit; token 0 if none compares.
template <class S>
int likeliest_token(const float* logits, int vocabulary) {
  Floats<S> largest = splat<S>(-infinity);
  typename S::Ints starts{};
  for (int at = 0; at < vocabulary; at += S::lanes) {
    const Floats<S> values = load<S>(logits + at, vocabulary - at, -infinity);
    starts = values > largest ? at : starts;
    largest = larger(values, largest);
  }
  const float peak = max_lane<S>(largest);
  int token = vocabulary;
  for (int lane = 0; lane < S::lanes; ++lane) {
    if (largest[lane] == peak) {
      token = smaller(token, starts[lane] + lane);
    }
  }
  return token;
}

/// Stores exp((logit - peak) / temperature), padded with zeros to whole vectors; returns the sum.
template <class S>
float weigh_tokens(const float* logits, int vocabulary, float peak, float temperature,
                   float* weights) {
  const float factor = log2_e / larger(temperature, 1e-30F);
  Floats<S> total{};
  for (int at = 0; at < vocabulary; at += S::lanes) {
    const Floats<S> values = load<S>(logits + at, vocabulary - at, -infinity);
    const Floats<S> weight = exp2<S>((values - peak) * factor);
    total += weight;
    store<S>(weights + at, weight);
  }
  return sum_lanes<S>(total);
}

/// Returns the number, or the total weight, of the tokens that weigh at least `threshold`.
template <class S, bool Counts>
float amount_from(const float* weights, int vocabulary, float threshold) {
  Floats<S> total{};
  for (int at = 0; at < vocabulary; at += S::lanes) {
    const Floats<S> weight = load<S>(weights + at);
    total += weight >= threshold ? (Counts ? splat<S>(1) : weight) : Floats<S>{};
  }
  return sum_lanes<S>(total);
}

/// Returns the highest threshold from `floor` to 1 that keeps `wanted`. Positive floats are ordered
/// like their bits, so bisecting those is exact.
template <class S, bool Counts>
float highest_threshold(const float* weights, int vocabulary, float floor, float wanted) {
  auto low = __builtin_bit_cast(std::uint32_t, floor);
  auto high = __builtin_bit_cast(std::uint32_t, 1.0F);
  while (low < high) {
    const std::uint32_t middle = low + (high - low + 1) / 2;
    if (amount_from<S, Counts>(weights, vocabulary, __builtin_bit_cast(float, middle)) >= wanted) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return __builtin_bit_cast(float, low);
}

template <class S>
int draw_token(const float* weights, int vocabulary, const SampleRequest& request) {
  float threshold = __FLT_MIN__;
  if (request.top_k > 0 && request.top_k < vocabulary) {
    threshold = highest_threshold<S, true>(weights, vocabulary, threshold,
                                           static_cast<float>(request.top_k));
  }
  if (request.top_p < 1) {
    const float kept = amount_from<S, false>(weights, vocabulary, threshold);
    threshold = highest_threshold<S, false>(weights, vocabulary, threshold, request.top_p * kept);
  }
  threshold = larger(threshold, request.min_p);  // The likeliest token weighs 1.

  // Whole stretches are skipped by their sums; only the one that holds the cut is walked.
  constexpr int stretch = 256;
  const auto weight_of_stretch = [&](int start) -> double {
    return amount_from<S, false>(weights + start, smaller(stretch, vocabulary - start), threshold);
  };
  double total = 0;
  for (int start = 0; start < vocabulary; start += stretch) {
    total += weight_of_stretch(start);
  }
  double remaining = request.uniform * total;
  int start = 0;
  for (; start + stretch < vocabulary && weight_of_stretch(start) <= remaining; start += stretch) {
    remaining -= weight_of_stretch(start);
  }
  int token = start;
  for (int at = start; at < vocabulary && remaining >= 0; ++at) {
    if (weights[at] >= threshold) {
      token = at;
      remaining -= weights[at];
    }
  }
  return token;
}

/// Fills `result.top` with logits, by insertion: after the first few, hardly any token gets in.
template <class S>
void find_top_tokens(const float* logits, int vocabulary, SampleResult& result) {
  const int count = result.top_count;
  for (int token = 0; count > 0 && token < vocabulary; ++token) {
    if (token >= count && logits[token] <= result.top[count - 1].logprob) {
      continue;
    }
    int place = smaller(token, count - 1);
    for (; place > 0 && logits[token] > result.top[place - 1].logprob; --place) {
      result.top[place] = result.top[place - 1];
    }
    result.top[place] = {token, logits[token]};
  }
}

template <class S>
int rank_of_token(const float* logits, int vocabulary, int token) {
  int rank = 0;
  for (int other = 0; other < vocabulary; ++other) {
    rank += logits[other] >= logits[token] ? 1 : 0;
  }
  return rank;
}

/// Chooses a token after the repetition penalty and the edits. The logits must be finite.
template <class S>
int choose_penalised(const float* logits, int vocabulary, const SampleRequest& request,
                     const TokenSetWord* seen, const LogitEdit* edits, int edit_count,
                     float* scratch) {
  __builtin_memcpy(scratch, logits, vocabulary * sizeof(float));
  for (int word = 0; request.penalises() && word < token_set_words(vocabulary); ++word) {
    for (TokenSetWord bits = seen[word]; bits != 0; bits &= bits - 1) {
      if (const int token = word * 32 + __builtin_ctz(bits); token < vocabulary) {
        scratch[token] = request.penalised(logits[token]);
      }
    }
  }
  for (int index = 0; index < edit_count; ++index) {
    const int token = edits[index].token;
    const bool is_seen = request.penalises() && has_token(seen, token);
    scratch[token] = edits[index].applied(logits[token], is_seen, request);
  }
  const int likeliest = likeliest_token<S>(scratch, vocabulary);
  if (request.temperature == 0) {
    return likeliest;
  }
  weigh_tokens<S>(scratch, vocabulary, scratch[likeliest], request.temperature, scratch);
  return draw_token<S>(scratch, vocabulary, request);
}

template <class S>
void sample(const float* logits, int vocabulary, const SampleRequest& request,
            const TokenSetWord* seen, const LogitEdit* edits, int edit_count, float* scratch,
            SampleResult& result) {
  int token = likeliest_token<S>(logits, vocabulary);
  const float peak = logits[token];
  const float log_total = __builtin_logf(weigh_tokens<S>(logits, vocabulary, peak, 1, scratch));
  result.rank = 0;
  if (request.given_token >= 0) {
    token = request.given_token;
    result.rank = rank_of_token<S>(logits, vocabulary, token);
  } else if ((request.penalises() || edit_count > 0) && __builtin_isfinite(log_total)) {
    token = choose_penalised<S>(logits, vocabulary, request, seen, edits, edit_count, scratch);
  } else if (request.temperature > 0 && __builtin_isfinite(log_total)) {
    if (request.temperature != 1) {
      weigh_tokens<S>(logits, vocabulary, peak, request.temperature, scratch);
    }
    token = draw_token<S>(scratch, vocabulary, request);
  }
  result.chosen = {token, logits[token] - peak - log_total};

  result.top_count = smaller(request.top_logprobs, vocabulary);
  find_top_tokens<S>(logits, vocabulary, result);
  for (int place = 0; place < result.top_count; ++place) {
    result.top[place].logprob = result.top[place].logprob - peak - log_total;
  }
}

}  // namespace infersweep::kernels::cpu
