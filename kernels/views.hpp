#pragma once

// These are what the ops of a Device take. Nothing here owns memory, and every pointer is an
// address on the device unless its comment says otherwise.

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "kernels/bf16.hpp"
#include "kernels/shapes/shapes.hpp"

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
  [[nodiscard]] Rows slice(int start, int rows) const { return {row(start), rows, width}; }

  /// Returns the same rows from a later column on, for an op that takes `width` only as their
  /// stride.
  [[nodiscard]] Rows from(int column) const { return {data + column, count, width}; }

  template <std::same_as<const Element> Constant>
  operator Rows<Constant>() const {
    return {data, count, width};
  }
};

/// `count` vectors of `size` features in each of `rows` rows, with strides in elements.
template <class Element>
struct Heads {
  Element* data = nullptr;
  int rows = 0;
  int count = 0;
  int size = 0;
  int head_stride = 0;
  int row_stride = 0;

  [[nodiscard]] constexpr Element* at(int row, int head) const {
    return data + (static_cast<std::size_t>(row) * row_stride + head * head_stride);
  }
  [[nodiscard]] Heads slice(int start, int row_count) const {
    return {at(start, 0), row_count, count, size, head_stride, row_stride};
  }
  [[nodiscard]] Heads features(int first, int features) const {
    return {data + first, rows, count, features, head_stride, row_stride};
  }
  template <std::same_as<const Element> Constant>
  operator Heads<Constant>() const {
    return {data, rows, count, size, head_stride, row_stride};
  }
};

/// Sets the first `width` floats of each of the target's rows.
struct RowMove {
  enum class Kind { zero, copy, add, widen, scale };

  Kind kind;
  Rows<float> target;
  int width;
  const void* source = nullptr;  ///< It holds rows of float, or of Bf16 for `widen`.
  int source_stride = width;     ///< It is counted in elements.
  float factor = 1;              ///< `scale` copies the source times this.
};

enum class WeightFormat {
  bf16,
  /// Symmetric 8-bit weights with one scale per output feature. If DeviceInfo::quantises_inputs,
  /// the input is quantised likewise, with one scale per int8_input_group features of each row.
  int8,
  // The coded formats, which CodedRows describes.
  fp8,    ///< E4M3, with a float scale for each group.
  nvfp4,  ///< E2M1, with an E4M3 scale for each group.
  mxfp4,  ///< E2M1, with a power of two for each group.
  int4,   ///< Integers from -8 to 7 in two's complement, with a bf16 scale for each group.
};

inline constexpr WeightFormat weight_formats[] = {WeightFormat::bf16,  WeightFormat::int8,
                                                  WeightFormat::fp8,   WeightFormat::nvfp4,
                                                  WeightFormat::mxfp4, WeightFormat::int4};

/// Where inputs are quantised, each group of this many inputs and of a row's weights, padded with
/// zeros, first passes a Walsh-Hadamard transform. That rotation changes no product, but spreads an
/// outlier over its group, so that it does not coarsen the others' steps as much.
inline constexpr int int8_input_group = 64;
inline constexpr float int8_rotation_factor = 0.125F;  ///< 1 / sqrt(int8_input_group)

/// If DeviceInfo::aligns_inputs, this many inputs to a 4-bit weight become int16 with one power of
/// two, which brings the largest to 2^14 or more. A bf16 has eight bits, so those within a 128th of
/// the largest stay exact, and no other is off by more than a 32,768th of it.
inline constexpr int aligned_input_group = 16;

constexpr bool is_fp4(WeightFormat format) {
  return format == WeightFormat::nvfp4 || format == WeightFormat::mxfp4;
}

constexpr bool has_four_bits(WeightFormat format) {
  return is_fp4(format) || format == WeightFormat::int4;
}

constexpr bool is_coded(WeightFormat format) {
  return format == WeightFormat::fp8 || has_four_bits(format);
}

/// Returns how many adjacent weights of a row share a scale, in a coded format.
constexpr int scale_group(WeightFormat format) {
  if (format == WeightFormat::fp8) {
    return 128;
  }
  return format == WeightFormat::nvfp4 ? 16 : 32;
}

/// Returns the bytes of a group's scale on a device, in a coded format.
constexpr int scale_bytes(WeightFormat format) {
  if (format == WeightFormat::fp8) {
    return sizeof(float);
  }
  return format == WeightFormat::int4 ? sizeof(Bf16) : 1;
}

struct WeightShape {
  WeightFormat format = WeightFormat::bf16;
  int rows = 0;     ///< Each row is an output feature.
  int columns = 0;  ///< Each column is an input feature.
  /// The first half of the rows is a SwiGLU's gate projection and the second its up projection.
  bool gated = false;
  /// A device with matrix instructions for a coded format may first turn many rows of input into
  /// that format, as CodedRows::encode does.
  bool may_narrow_inputs = false;

  bool operator==(const WeightShape&) const = default;
};

/// A matrix in the device's own layout.
struct Weight {
  WeightShape shape;
  std::byte* data = nullptr;
  const float* bias = nullptr;  ///< [rows], or null.
};

/// Matrices of one shape, with their biases one after another.
struct WeightStack {
  Weight first;
  int count = 0;
  std::size_t stride = 0;  ///< It is in bytes.

  [[nodiscard]] Weight operator[](int index) const { return at(index, index); }

  /// Returns a matrix that lies at another place than its bias.
  [[nodiscard]] Weight at(int index, int place) const {
    const std::size_t earlier_rows = static_cast<std::size_t>(index) * first.shape.rows;
    return {first.shape, first.data + place * stride,
            first.bias == nullptr ? nullptr : first.bias + earlier_rows};
  }
};

/// The rows that one sequence contributes to a step. Sequences come in the order of their rows.
///
/// In a captured step, a sequence with `rows` 0 is padding. It takes up the row `first_row`, whose
/// results mean nothing, and does not touch the cache.
struct SequenceSpan {
  std::int32_t first_row;
  std::int32_t rows;
  std::int32_t first_position;    ///< This many tokens of the sequence are already in the cache.
  std::int32_t first_page;        ///< Its page numbers start here in Batch::pages.
  std::int32_t state_slot;        ///< This slot holds its recurrent state, if the model has any.
  bool keeps_each_state = false;  ///< It lets the last rows be taken back; see DeltaState.
};

/// A sequence with this many rows in a step counts as a prompt. On a GPU it may take kernels that
/// first copy or expand all its keys, and it fills a block of queries for each head.
inline constexpr int least_prompt_rows = 128;

/// A ragged step. Prefill and decode differ only in how many rows a sequence has.
struct Batch {
  int rows = 0;
  int sequence_count = 0;
  const SequenceSpan* sequences = nullptr;      ///< [sequence_count]
  const std::int32_t* row_sequences = nullptr;  ///< [rows], indices into `sequences`.
  const std::int32_t* pages = nullptr;

  /// This is the host's copy of `sequences`. It is null in a step that may be captured, where all
  /// sequences take up the same few rows and the rest is known only to the device.
  const SequenceSpan* host_sequences = nullptr;
};

enum class CacheFormat { bf16, fp8 };

constexpr std::size_t value_bytes(CacheFormat format) {
  return format == CacheFormat::fp8 ? 1 : 2;
}

/// One layer's keys and values: pages of Device::kv_page_bytes, in the device's own layout.
struct KvCache {
  HeadLayout heads;
  std::byte* pages = nullptr;
  std::size_t page_stride = 0;  ///< One page is this many bytes from the next.
  CacheFormat format = CacheFormat::bf16;

  // These multiply what is stored.
  float key_scale = 1;
  float value_scale = 1;
};

struct Softmax {
  float scale = 1;  ///< It multiplies the scores.
  int window = 0;   ///< A query sees this many keys, its own included. 0 means all.

  /// [query_heads], or null: a further score, not scaled, whose value is zero.
  const float* sinks = nullptr;

  /// If `blocks` is set, it has a row for each KV head of each row, as select_blocks fills it. A
  /// query that has more blocks behind it than that is wide sees only those that it lists.
  Rows<const std::int32_t> blocks = {};
  int block_tokens = 0;

  [[nodiscard]] constexpr int first_key(int position) const {
    return window > 0 && position >= window ? position + 1 - window : 0;
  }
};

/// RMS normalisation of each query and key head, ahead of the rotation.
struct HeadNorms {
  const float* query = nullptr;  ///< [head_size]; null when the model has no such norms.
  const float* key = nullptr;
  float epsilon = 0;
};

inline constexpr int max_top_logprobs = 20;

/// The order is that of transformers: the repetition penalty, temperature, top-k, top-p and min-p.
/// Ties at a boundary are kept.
struct SampleRequest {
  float temperature = 0;   ///< 0 takes the likeliest token, and the lowest id among equals.
  std::int32_t top_k = 0;  ///< 0 keeps all.
  float top_p = 1;
  float uniform = 0;  ///< The cumulative distribution, in id order, is cut at this point in [0, 1).
  std::int32_t top_logprobs = 0;
  float min_p = 0;  ///< It drops the tokens whose probability is below this share of the highest.

  /// The logit of a token that the sequence already has is divided by this if it is positive, and
  /// multiplied by it otherwise.
  float repetition_penalty = 1;

  /// If this is not negative, the result describes this token, and nothing is drawn.
  std::int32_t given_token = -1;

  [[nodiscard, gnu::always_inline]] constexpr bool penalises() const {
    return repetition_penalty != 1;
  }
  [[nodiscard, gnu::always_inline]] constexpr float penalised(float logit) const {
    return logit > 0 ? logit / repetition_penalty : logit * repetition_penalty;
  }
};

/// A set of tokens is an array of these. Token t is bit t % 32 of word t / 32.
using TokenSetWord = std::uint32_t;

[[gnu::always_inline]] constexpr int token_set_words(int vocabulary) {
  return (vocabulary + 31) / 32;
}

[[gnu::always_inline]] constexpr bool has_token(const TokenSetWord* set, int token) {
  return ((set[token / 32] >> (token % 32)) & 1U) != 0;
}

constexpr void add_token(TokenSetWord* set, int token) {
  set[token / 32] |= 1U << (token % 32);
}

/// A change to one token's logit, which applies before the temperature.
struct LogitEdit {
  std::int32_t token;
  float bias;     ///< It is added before the repetition penalty. Minus infinity bars the token.
  float penalty;  ///< It is subtracted after the repetition penalty.
  float scratch;  ///< A device may keep the logit here.

  [[nodiscard, gnu::always_inline]] constexpr float applied(float logit, bool is_seen,
                                                            const SampleRequest& request) const {
    return (is_seen ? request.penalised(logit + bias) : logit + bias) - penalty;
  }
};

/// Row r has the edits from starts[r] up to starts[r + 1]. They name each token at most once, and
/// leave some token unbarred.
struct LogitEdits {
  LogitEdit* edits = nullptr;
  const std::int32_t* starts = nullptr;  ///< It is null if no row has edits.

  [[nodiscard]] constexpr LogitEdit* of(int row) const {
    return starts == nullptr ? nullptr : edits + starts[row];
  }
  [[nodiscard]] constexpr int count_of(int row) const {
    return starts == nullptr ? 0 : starts[row + 1] - starts[row];
  }
};

/// Log-probabilities are the model's own, before edits, penalties, temperature and truncation.
struct ScoredToken {
  std::int32_t token;
  float logprob;  ///< It is NaN if the logits were not finite.
};

struct SampleResult {
  ScoredToken chosen;
  std::int32_t top_count;
  ScoredToken top[max_top_logprobs];  ///< The likeliest comes first.

  /// For a given token, this counts the tokens that are at least as likely. Otherwise it is 0.
  std::int32_t rank;
};

}  // namespace infersweep::kernels
