#pragma once

// The sizes and settings of a layer's parts, which a model's config gives and the kernels take.

#include <cstdint>

namespace infersweep::kernels {

/// Grouped-query attention. A row of "qkv" holds all query heads, then all key heads, then all
/// value heads, and may go on with other things.
struct HeadLayout {
  int query_heads = 0;
  int kv_heads = 0;
  int head_size = 0;  ///< It must be even.
};

inline constexpr int max_experts = 1024;
inline constexpr int max_chosen_experts = 32;
inline constexpr int max_expert_groups = 32;

enum class Scoring {
  softmax,
  sigmoid,
  root_softplus,  ///< A score is sqrt(log(1 + exp(logit))).
};

/// Chooses the experts with the highest score plus bias, and among equals the lowest. With several
/// groups, only from those whose two best sum highest. An expert's weight has no bias in it.
struct Router {
  int experts = 0;
  int chosen = 0;
  Scoring scoring = Scoring::softmax;
  int groups = 1;
  int kept_groups = 1;
  bool normalises = true;  ///< It divides a row's weights by their sum, ahead of `scale`.
  float scale = 1;
  const float* choice_bias = nullptr;  ///< [experts], not with softmax scores; or null.

  /// [vocabulary][chosen], or null. If it is set, a row takes the experts that it lists for the
  /// row's token, in that order, and the scores only weigh them. It is not used with softmax
  /// scores.
  const float* token_experts = nullptr;
  const std::int32_t* tokens = nullptr;  ///< [rows], only with `token_experts`.
};

/// A gated linear unit, which computes (clamp(up, -limit, limit) + up_offset) * g *
/// sigmoid(sharpness * g + cubic * g^3), where g = min(gate, limit). The defaults make a SwiGLU.
///
/// If `gate_cap` is above 0, the unit is Kimi's SiTU instead, and has none of the other settings:
/// capped(up, up_cap) * capped(gate, gate_cap) * sigmoid(gate), where capped(x, cap) is
/// cap * tanh(x / cap).
struct Glu {
  float limit = __builtin_huge_valf();
  float sharpness = 1;
  float up_offset = 0;
  float cubic = 0;
  float gate_cap = 0;
  float up_cap = 0;

  bool operator==(const Glu&) const = default;
};

/// This is the GELU that is approximated with tanh, since 1 + tanh(x) = 2 * sigmoid(2 * x).
inline constexpr Glu gelu_tanh{.sharpness = 1.5957691216F, .cubic = 1.5957691216F * 0.044715F};

/// Sparse attention in which each KV head of each row sees a few blocks of consecutive tokens.
struct BlockChoice {
  int tokens = 0;  ///< A block has this many, a multiple of block_token_multiple; or 0 for none.
  int blocks = 0;  ///< A row sees at most this many.
  int local = 1;   ///< This many are always among them, up to the row's own. It is at least 1.
};

/// The pages of the CPU and of the GPU divide this.
inline constexpr int block_token_multiple = 64;
inline constexpr int max_block_index_heads = 16;
inline constexpr int max_block_head_size = 128;

inline constexpr int max_streams = 4;

/// Hyper-connections, in which the residual is several streams. Each part of a layer reads a
/// weighted sum of them, and its result is added to each after they have been mixed.
struct StreamLayout {
  int count = 0;
  int sinkhorn_rounds = 0;
  float epsilon = 0;

  /// A row has this many logits: of the weights that read, of those that write, and of the mixing
  /// matrix by source and then by target.
  [[nodiscard, gnu::always_inline]] constexpr int logits() const { return (2 + count) * count; }
};

/// Attention residuals choose among at most this many blocks, and the residual.
inline constexpr int max_residual_blocks = 31;

/// A head that is the input of a linear layer is padded with zeros to a multiple of this.
inline constexpr int linear_head_multiple = 64;

/// A cached token is padded with zeros to a multiple of this, and so is a query that meets it.
inline constexpr int token_width_multiple = 32;

inline constexpr int max_token_width = 576;
inline constexpr int max_latent_size = 512;

inline constexpr int max_delta_head_size = 128;
inline constexpr int max_conv_width = 8;

/// The decays of 16 tokens then still multiply to a normal float, as a GPU's prompt kernel needs.
inline constexpr float lowest_log_decay_floor = -5;

/// A row of inputs holds queries, keys and values (the channels of the convolution), then output
/// gates as wide as the values, then each value head's logit of its step size, then of its decays.
struct DeltaLayout {
  int key_heads = 0;
  int value_heads = 0;  ///< Each run of value_heads / key_heads shares a query and a key.
  int key_size = 0;     ///< It must be even.
  int value_size = 0;
  int conv_width = 0;

  /// If this is negative, the rule is Kimi Delta Attention (KDA), in which a head has a decay for
  /// each feature of its key. No decay's logarithm is then below this.
  float log_decay_floor = 0;

  [[nodiscard, gnu::always_inline]] constexpr bool is_kda() const { return log_decay_floor < 0; }
  [[nodiscard]] constexpr int head_decays() const { return is_kda() ? key_size : 1; }
  [[nodiscard]] constexpr int key_width() const { return key_heads * key_size; }
  [[nodiscard]] constexpr int value_width() const { return value_heads * value_size; }
  [[nodiscard]] constexpr int channels() const { return 2 * key_width() + value_width(); }
  [[nodiscard]] constexpr int first_step() const { return channels() + value_width(); }
  [[nodiscard]] constexpr int first_decay() const { return first_step() + value_heads; }
  [[nodiscard]] constexpr int input_width() const {
    return first_decay() + value_heads * head_decays();
  }
};

}  // namespace infersweep::kernels
