#pragma once

// These types hold a model's config.json, as both programs read it. They know of no device.

#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "shapes/shapes.hpp"

namespace infersweep::model {

enum class Mixer {
  attention,
  sliding_attention,
  latent_attention,
  compressed_attention,
  delta_net
};

struct LayerKind {
  Mixer mixer = Mixer::attention;
  bool has_experts = false;

  /// In a model with indexers, latent attention that has none takes the last one's choice.
  bool has_indexer = false;
  bool routes_by_token = false;  ///< A table gives each token's experts.
  int compression = 0;  ///< Compressed attention has an entry for so many tokens, or 0 for none.

  auto operator<=>(const LayerKind&) const = default;
};

struct AttentionConfig {
  kernels::HeadLayout heads;
  int window = 0;  ///< Only the sliding layers have this window.
  bool head_norms = false;
  bool gated = false;  ///< q_proj also makes a gate for each feature of the output.
  bool sinks = false;
  double score_divisor = 0;     ///< Scores are divided by its root. 0 stands for the head size.
  kernels::BlockChoice blocks;  ///< Only the layers with an indexer choose blocks.

  [[nodiscard]] int query_width() const { return heads.query_heads * heads.head_size; }
  [[nodiscard]] int kv_width() const { return heads.kv_heads * heads.head_size; }
  [[nodiscard]] int qkv_width() const { return query_width() + 2 * kv_width(); }
};

/// The norms within latent attention and its indexer use this, whatever the config gives others.
inline constexpr float latent_norm_epsilon = 1e-6F;

struct LatentConfig {
  int heads = 0;
  int query_rank = 0;  ///< It is 0 if queries come straight from the layer's input.
  int rank = 0;
  int plain_size = 0;  ///< This many features of a query or key are not rotated.
  int rope_size = 0;
  int value_size = 0;
  bool adjacent_pairs = true;
  bool rotates =
      true;  ///< If not, the `rope_size` features stay as they are, and no position counts.
  bool gated = false;  ///< A projection of its own makes a gate for each feature of the output.

  [[nodiscard]] int query_size() const { return plain_size + rope_size; }
};

/// DeepSeek-V4's attention. All heads share one vector for each token of a window, and one for each
/// earlier run of tokens. Each serves as both key and value.
struct CompressedConfig {
  int heads = 0;
  int head_size = 0;
  int query_rank = 0;
  int window = 0;
  int groups = 0;  ///< The output of each group of heads is first projected to `group_rank`.
  int group_rank = 0;

  [[nodiscard]] int query_width() const { return heads * head_size; }
  [[nodiscard]] int group_width() const { return groups > 0 ? query_width() / groups : 0; }
};

/// Chooses what sparse attention sees.
struct IndexerConfig {
  int heads = 0;  ///< It is 0 if the model has no indexer.
  int head_size = 0;
  int tokens = 0;  ///< It chooses this many tokens, or entries of compressed attention.
  bool adjacent_pairs = true;
};

struct ExpertConfig {
  kernels::Router router;  ///< Its bias is left unset.
  int width = 0;
  int shared_width = 0;  ///< Every token takes the shared expert. The width is 0 if there is none.
  bool gated_shared = false;

  /// If this is not 0, the routed experts work on a projection of their input to so many features.
  /// Their sum passes a norm, and is projected back.
  int latent_size = 0;

  /// If set, the tensors are gpt-oss's: everything has a bias, and gate and up rows alternate.
  bool interleaved = false;
};

/// What a family has where its config says nothing.
struct RopeDefaults {
  double theta = 1e4;
  double rotated_share = 1;
  bool may_be_partial = false;  ///< A config may set another share of a head.
  const char* scaling = "{}";

  /// If a model has two rotations, this names the object of rope_parameters that describes one.
  /// Older configs have only its base, under `theta_key`.
  const char* part = nullptr;
  const char* theta_key = "rope_theta";
  bool is_scaled = true;  ///< Older configs' rope_scaling applies to it.

  bool yarn_has_gain = true;
  bool is_longrope = false;  ///< Any scaling is LongRoPE, whatever an older config calls it.
};

/// A decoder whose layers are each a mixer and a feed-forward part, both after an RMS norm.
struct Architecture {
  std::string model_type;
  std::vector<LayerKind> layers;
  int hidden_size = 0;
  int ffn_size = 0;  ///< Only the layers without experts have this width.
  int vocabulary = 0;
  int trained_context = 0;

  // A part that no layer has is all zeros.
  AttentionConfig attention;
  LatentConfig latent;
  CompressedConfig compressed;
  IndexerConfig indexer;
  kernels::DeltaLayout delta;
  ExpertConfig experts;
  kernels::StreamLayout streams;

  /// If this is not 0, the model has attention residuals. The residual then starts again from zero
  /// after each block of so many layers, and each part reads a weighted mean of it, of the finished
  /// blocks and of the embedding.
  int residual_block_layers = 0;

  kernels::Glu glu;
  RopeDefaults rope_defaults;

  /// If set, the layers that see only a window have a rotation of their own.
  std::optional<RopeDefaults> window_rope_defaults;
  bool has_result_norms = false;  ///< Each part's result passes a norm before it is added.
  float embedding_scale = 1;      ///< Only a family with result norms has another than 1.
  float norm_epsilon = 0;
  float norm_offset = 0;        ///< This is added to a norm's stored weights.
  bool attention_bias = false;  ///< The projections ahead of attention have biases.
  bool output_bias = false;     ///< So has the one after it.
  bool ffn_bias = false;
  bool tied_embedding = false;
  std::vector<std::int32_t> eos_tokens;

  bool is_multimodal = false;  ///< A checkpoint may then hold tensors that we skip.
  int draft_layers = 0;  ///< A checkpoint may have this many layers that predict further tokens.

  /// This describes the first setting that changes the arithmetic in a way that the built-in engine
  /// lacks, or is empty. The sizes above still hold.
  std::string unsupported;

  /// Returns how many of a sequence's latest tokens the layers with a window need, or 0.
  [[nodiscard]] int recent_tokens() const;

  /// Returns how many blocks of attention residuals the first `count` layers leave behind, with the
  /// embedding as the first.
  [[nodiscard]] int residual_blocks_after(std::size_t count) const;

  /// Returns the width of a routed expert's input and output.
  [[nodiscard]] int expert_input_size() const {
    return experts.latent_size > 0 ? experts.latent_size : hidden_size;
  }
};

JsonField text_config_of(const JsonField& file);

/// Reads a config.json in either of transformers' dialects. Throws for an unknown family.
Architecture read_architecture(const JsonField& file);

/// Returns the type of a checkpoint's weights, such as "bf16", or "" if they are quantised.
std::string plain_format_of(const JsonField& file);

/// Reads "eos_token_id" of a config.json or generation_config.json: one id, a list, or none.
std::vector<std::int32_t> read_eos_tokens(const JsonField& file);

}  // namespace infersweep::model
