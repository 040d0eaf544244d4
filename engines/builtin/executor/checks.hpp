#pragma once

// These functions check what arrives from another process.

#include <algorithm>
#include <cmath>

#include "executor/executor.hpp"

namespace infersweep::executor {

inline bool are_below(std::span<const std::int32_t> values, int end) {
  return std::ranges::all_of(values, [=](std::int32_t value) { return value >= 0 && value < end; });
}

inline bool are_sound(const Limits& limits) {
  const int least =
      std::min({limits.vocabulary, limits.max_length, limits.groups, limits.max_sequences,
                limits.max_step_tokens, limits.page_tokens, limits.pages});
  return least > 0 && std::min({limits.draft_tokens, limits.lookahead, limits.snapshots,
                                limits.host_pages, limits.host_snapshots}) >= 0;
}

inline bool is_sound(const CacheMove& move, const Limits& limits) {
  const bool is_page = move.is_of_page();
  return (is_page || move.is_to_host() || move.kind == CacheMove::Kind::state_to_device) &&
         are_below({&move.on_device, 1}, is_page ? limits.pages : limits.slots()) &&
         are_below({&move.on_host, 1}, is_page ? limits.host_pages : limits.host_snapshots);
}

inline bool is_sound(const kernels::SampleRequest& request) {
  return request.temperature >= 0 && request.top_k >= 0 && request.top_p >= 0 &&
         request.top_p <= 1 && request.top_logprobs >= 0 &&
         request.top_logprobs <= kernels::max_top_logprobs && request.min_p >= 0 &&
         request.min_p <= 1 && request.repetition_penalty > 0 && request.given_token < 0;
}

inline bool is_sound(const model::OutputPenalties& penalties) {
  return std::isfinite(penalties.presence) && std::isfinite(penalties.frequency);
}

inline bool is_sound(const kernels::SampleResult& sample, const Limits& limits) {
  const auto is_token = [&](const kernels::ScoredToken& scored) {
    return scored.token >= 0 && scored.token < limits.vocabulary;
  };
  return is_token(sample.chosen) && sample.top_count >= 0 &&
         sample.top_count <= kernels::max_top_logprobs &&
         std::all_of(sample.top, sample.top + sample.top_count, is_token);
}

inline bool are_sound(std::span<const kernels::SampleResult> samples, const Limits& limits) {
  return std::ranges::all_of(
      samples, [&](const kernels::SampleResult& sample) { return is_sound(sample, limits); });
}

}  // namespace infersweep::executor
