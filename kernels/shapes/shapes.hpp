#pragma once

// The sizes and settings of a layer's parts, which a model's config gives and the kernels take.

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

enum class Scoring { softmax, sigmoid };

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
  const float* choice_bias = nullptr;  ///< [experts], only with sigmoid scores; or null.
};

/// A gated linear unit, which computes (clamp(up, -limit, limit) + up_offset) * g *
/// sigmoid(sharpness * g), where g = min(gate, limit). The defaults make a SwiGLU.
struct Glu {
  float limit = __builtin_huge_valf();
  float sharpness = 1;
  float up_offset = 0;
};

inline constexpr int max_token_width = 576;
inline constexpr int max_latent_size = 512;

inline constexpr int max_delta_head_size = 128;
inline constexpr int max_conv_width = 8;

/// A row of inputs holds queries, keys and values (the channels of the convolution), then output
/// gates as wide as the values, then each value head's logit of its step size, then of its decay.
struct DeltaLayout {
  int key_heads = 0;
  int value_heads = 0;  ///< Each run of value_heads / key_heads shares a query and a key.
  int key_size = 0;     ///< It must be even.
  int value_size = 0;
  int conv_width = 0;

  [[nodiscard]] constexpr int key_width() const { return key_heads * key_size; }
  [[nodiscard]] constexpr int value_width() const { return value_heads * value_size; }
  [[nodiscard]] constexpr int channels() const { return 2 * key_width() + value_width(); }
  [[nodiscard]] constexpr int first_step() const { return channels() + value_width(); }
  [[nodiscard]] constexpr int first_decay() const { return first_step() + value_heads; }
  [[nodiscard]] constexpr int input_width() const { return first_decay() + value_heads; }
};

}  // namespace infersweep::kernels
