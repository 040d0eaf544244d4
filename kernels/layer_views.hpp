#pragma once

// These are what the ops of experts, latent attention and the delta rule take, on the terms of
// views.hpp.

#include "kernels/views.hpp"

namespace infersweep::kernels {

// Experts.

struct Route {
  std::int32_t expert;
  float weight;
};

/// Which of a router's experts are at hand. A route to any other adds nothing.
struct ExpertMap {
  int first = 0;  ///< This expert has index 0 in the stacks.
  int count = max_experts;

  /// [count], or null: where in the stacks an expert's matrices lie for now, or -1 for nowhere.
  const std::int32_t* places = nullptr;

  [[nodiscard]] constexpr int place_of(int index) const {
    return places == nullptr ? index : places[index];
  }

  [[nodiscard]] constexpr bool holds(int expert) const {
    return expert >= first && expert - first < count && place_of(expert - first) >= 0;
  }
};

struct Experts {
  WeightStack gate_up;
  WeightStack down;
  Glu glu;
  ExpertMap map;
};

/// An expert that every row takes.
struct SharedExpert {
  Weight gate_up;
  Weight down;
  Rows<const float> gates;  ///< If set, the sigmoid of each row's first is the expert's weight.
  Bf16* activated;          ///< This is scratch, of [rows][down.shape.columns].
  Glu glu;
};

/// Where the result of a part of a layer goes.
struct LayerResult {
  Rows<float> residual;   ///< The result is added to this, unless `share` is set.
  Bf16* share = nullptr;  ///< This then takes the result, for ranks to sum. It is as large.
};

struct ExpertLayout {
  int count = 0;  ///< The router chooses among this many.
  int chosen = 0;
  int hidden_size = 0;
  int width = 0;  ///< This is the width of one expert's activation.
};

// Latent attention.

/// Turns pairs within `size` features of a head, from `first`, by a row of rope_angles.
struct Rotation {
  int first = 0;
  int size = 0;           ///< This is the angles' width, or 0 to turn nothing.
  bool adjacent = false;  ///< If set, 2i pairs with 2i + 1. Otherwise i pairs with i + size / 2.
};

/// A norm of the first `size` features: an RMS norm, or with a bias a LayerNorm.
struct TokenNorm {
  const float* scale = nullptr;
  const float* bias = nullptr;
  int size = 0;
  float epsilon = 0;
};

/// One entry for each run of `rate` tokens, as a plain row in the page that holds the run's last
/// token. A page has room for DeviceInfo::page_tokens / rate of them, rounded up.
struct TokenCache {
  int width = 0;  ///< The width includes the padding.
  std::byte* pages = nullptr;
  std::size_t page_stride = 0;
  CacheFormat format = CacheFormat::bf16;
  float scale = 1;  ///< It multiplies what is stored.
  int rate = 1;     ///< It is 0 for a cache that has no entries.

  /// Returns how many entries are complete once the token at `position` is there.
  [[nodiscard, gnu::always_inline]] constexpr int entries_at(int position) const {
    return rate == 0 ? 0 : (position + 1) / rate;
  }
  [[nodiscard, gnu::always_inline]] constexpr int last_token_of(int entry) const {
    return (entry + 1) * rate - 1;
  }
};

/// A cache of single tokens, of which only each sequence's latest are ever read.
struct RecentTokens {
  TokenCache cache;
  const std::int32_t* pages = nullptr;  ///< This takes the place of Batch::pages.
};

/// What a query sees in compressed attention. Every key is its own value.
struct CompressedContext {
  TokenCache entries;
  /// A row with more entries behind it than this choice holds sees only these. This may be null.
  Rows<const std::int32_t> selected;
  RecentTokens recent;           ///< Its width, format and scale are those of the entries.
  int window = 0;                ///< A query sees this many recent tokens, its own included.
  const float* sinks = nullptr;  ///< [heads], or null, as in Softmax.
};

/// Makes one entry of each run of tokens. Each of its features is a mean of the tokens' values,
/// weighted by a softmax over their gates.
struct Compressor {
  int size = 0;  ///< An entry has this many features, a multiple of token_width_multiple.

  /// If set, a token has twice as many values and gates. The first half of each goes into the next
  /// run's entry, and the second into its own run's.
  bool overlaps = false;
  const float* gate_bias = nullptr;  ///< [rate][values()], by a token's place in its run.
  RecentTokens inputs;               ///< It keeps the values and then the gates, in bf16.

  // The entry is then normalised, and rotated as if it were the first token of its run.
  TokenNorm norm;
  Rotation rotation;  ///< Its pairs are adjacent.
  const float* frequencies = nullptr;
  float magnitude = 1;
  TokenCache entries;

  [[nodiscard, gnu::always_inline]] constexpr int values() const {
    return overlaps ? 2 * size : size;
  }
};

struct LatentLayout {
  int heads = 0;
  int rank = 0;
  int plain_size = 0;  ///< This many features of a query or key are not rotated.
  int rope_size = 0;
  int value_size = 0;
};

/// All that latent attention takes between the projections of its queries and of its output.
struct LatentMix {
  LatentLayout layout;
  Heads<const float> queries;  ///< Each has its plain features, and then those that are rotated.
  Heads<const float> token;    ///< It has the latent, and then the key's rotated features.
  TokenNorm norm;
  Rows<const float> angles;
  bool adjacent_pairs = true;

  // These are bf16. The first takes a query's plain features into the latent's space, and the
  // second takes what it attends to out of that.
  WeightStack key_up;
  WeightStack value_up;

  TokenCache cache;
  Rows<const std::int32_t> selected;
  float scale = 1;

  // These are scratch for all rows, whose padding is zero and stays so.
  Heads<Bf16> plain;
  Heads<Bf16> absorbed;
  Heads<Bf16> attended;

  [[nodiscard]] Rotation rotation_from(int first) const {
    return {first, layout.rope_size, adjacent_pairs};
  }
};

struct LatentLimits {
  int heads = 0;
  /// select_tokens may score this many tokens of a sequence. It is 0 if that never runs.
  int longest = 0;
  LatentLayout mixed;  ///< It is all zeros if latent_mix never runs without selected tokens.
  int head_columns = max_latent_size;  ///< This is the widest input of linear_heads.
};

// Hyper-connections.

/// What one part of a layer takes from the streams, and how it will give its result back.
struct StreamMix {
  StreamLayout layout;
  Rows<const float> logits;
  const float* scales = nullptr;  ///< [3], one for each kind of logit.
  const float* bias = nullptr;    ///< [layout.logits()], added after the scale.

  /// This gets the weights that write, and then the mixing matrix. If it is null, nothing is given
  /// back, and only the first kind of logit exists.
  Rows<float> weights;
};

// Attention residuals.

/// The residual as it was at the end of each earlier block of layers, and how a part of a layer
/// scores those and the present one.
struct ResidualBlocks {
  const float* first = nullptr;  ///< Each block has rows like the residual's.
  std::size_t stride = 0;        ///< One block is this many floats from the next.
  int count = 0;                 ///< It may be 0.
  const float* query = nullptr;  ///< [width]
  const float* scale = nullptr;  ///< [width], of the norm.
  float epsilon = 0;

  /// Returns a row of a block. The residual counts as the block after the last.
  [[nodiscard, gnu::always_inline]] constexpr const float* row_of(int block, int row,
                                                                  Rows<float> residual) const {
    const float* start = block < count ? first + block * stride : residual.data;
    return start + static_cast<std::size_t>(row) * residual.width;
  }
};

// The gated delta rule.

/// This is added to a query's or key's sum of squares, before both are scaled to length one.
inline constexpr float delta_length_epsilon = 1e-6F;

struct DeltaWeights {
  const float* conv = nullptr;        ///< [conv_width][channels], the oldest tap first.
  const float* log_rates = nullptr;   ///< [value_heads]
  const float* decay_bias = nullptr;  ///< [value_heads][head_decays()]
  const float* norm = nullptr;        ///< [value_size]
  float epsilon = 0;
};

/// Where things lie in one layer's part of a slot, in bytes.
struct DeltaSlot {
  std::size_t bytes = 0;
  /// The latest inputs lie here, as float[conv_width - 1][channels].
  std::size_t history_offset = 0;
  std::size_t states_offset = 0;  ///< Each value head's state lies here in turn.
  std::size_t head_bytes = 0;
};

/// Slots come in rings of `ring`. This is the one that lies `steps` after `slot`.
constexpr int later_slot(int slot, int steps, int ring) {
  return slot - slot % ring + (slot + steps) % ring;
}

/// One layer's recurrent state. A sequence at position 0 ignores what its slot holds. The state
/// after its rows replaces that, unless it keeps each: then the state after row r goes to the slot
/// r steps later, and it has no more rows than the ring has slots.
struct DeltaState {
  DeltaLayout layout;
  std::byte* slots = nullptr;
  std::size_t slot_stride = 0;
  int ring = 1;
};

}  // namespace infersweep::kernels
