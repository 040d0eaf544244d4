#pragma once

// What the ops of a Device take. Nothing here owns memory, and every pointer is an address on the
// device unless its comment says otherwise.

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "kernels/bf16.hpp"

namespace infersweep::kernels {

/// A dense row-major matrix with one row per token.
template <class Element>
struct Rows {
  Element* data = nullptr;
  int count = 0;
  int width = 0;

  [[nodiscard]] constexpr Element* row(int index) const {
    return data + static_cast<std::size_t>(index) * width;
  }
  [[nodiscard]] Rows first(int rows) const { return {data, rows, width}; }
  template <std::same_as<const Element> Constant>
  operator Rows<Constant>() const {
    return {data, count, width};
  }
};

enum class WeightFormat {
  bf16,
  /// Symmetric 8-bit weights with one scale per output feature. If DeviceInfo::quantises_inputs,
  /// the input is quantised likewise, with one scale per int8_input_group features of each row.
  int8,
};

inline constexpr int int8_input_group = 64;

struct WeightShape {
  WeightFormat format = WeightFormat::bf16;
  int rows = 0;     ///< Output features.
  int columns = 0;  ///< Input features.
  /// The first half of the rows is a SwiGLU's gate projection and the second its up projection.
  bool gated = false;
};

/// A matrix in the device's own layout.
struct Weight {
  WeightShape shape;
  std::byte* data = nullptr;
  const float* bias = nullptr;  ///< [rows], or null.
};

/// Grouped-query attention. A row of "qkv" holds all query heads, then all key heads, then all
/// value heads.
struct HeadLayout {
  int query_heads = 0;
  int kv_heads = 0;
  int head_size = 0;  ///< Even.
};

/// The rows that one sequence contributes to a step. Sequences come in the order of their rows.
///
/// In a captured step, a sequence with `rows` 0 is padding. It takes up the row `first_row`, whose
/// results mean nothing, and does not touch the cache.
struct SequenceSpan {
  std::int32_t first_row;
  std::int32_t rows;
  std::int32_t first_position;  ///< This many tokens of the sequence are already in the cache.
  std::int32_t first_page;      ///< Where its page numbers start in Batch::pages.
};

/// A ragged step. Prefill and decode differ only in how many rows a sequence has.
struct Batch {
  int rows = 0;
  int sequence_count = 0;
  const SequenceSpan* sequences = nullptr;      ///< [sequence_count]
  const std::int32_t* row_sequences = nullptr;  ///< [rows], indices into `sequences`.
  const std::int32_t* pages = nullptr;
};

/// One layer's keys and values: pages of Device::kv_page_bytes, in the device's own layout.
struct KvCache {
  HeadLayout heads;
  std::byte* pages = nullptr;
  std::size_t page_stride = 0;  ///< Bytes from one page to the next.
};

/// RMS normalisation of each query and key head, ahead of the rotation.
struct HeadNorms {
  const float* query = nullptr;  ///< [head_size]; null when the model has no such norms.
  const float* key = nullptr;
  float epsilon = 0;
};

inline constexpr int max_top_logprobs = 20;

/// Temperature is applied first, then top-k, then top-p; ties at either boundary are kept.
struct SampleRequest {
  float temperature = 0;   ///< 0 takes the likeliest token, and the lowest id among equals.
  std::int32_t top_k = 0;  ///< 0 keeps all.
  float top_p = 1;
  float uniform = 0;  ///< In [0, 1): where the cumulative distribution, in id order, is cut.
  std::int32_t top_logprobs = 0;
};

/// Log-probabilities are the model's own, before temperature and truncation.
struct ScoredToken {
  std::int32_t token;
  float logprob;  ///< NaN if the logits were not finite.
};

struct SampleResult {
  ScoredToken chosen;
  std::int32_t top_count;
  ScoredToken top[max_top_logprobs];  ///< Likeliest first.
};

}  // namespace infersweep::kernels
