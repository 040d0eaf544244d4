#pragma once

// These types hold a model's config.json, as both programs read it. They know of no device.

#include <string>
#include <vector>

#include "json/json.hpp"
#include "shapes/shapes.hpp"

namespace infersweep::model {

enum class Mixer { attention, sliding_attention, latent_attention, delta_net };

struct LayerKind {
  Mixer mixer = Mixer::attention;
  bool has_experts = false;
};

struct AttentionConfig {
  kernels::HeadLayout heads;
  int window = 0;  ///< Only the sliding layers have this window.
  bool head_norms = false;
  bool gated = false;  ///< q_proj also makes a gate for each feature of the output.
  bool sinks = false;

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

  [[nodiscard]] int query_size() const { return plain_size + rope_size; }
};

/// Chooses the tokens that latent attention sees.
struct IndexerConfig {
  int heads = 0;  ///< It is 0 if the model has no indexer.
  int head_size = 0;
  int tokens = 0;
  bool adjacent_pairs = true;
};

struct ExpertConfig {
  kernels::Router router;  ///< Its bias is left unset.
  int width = 0;
  int shared_width = 0;  ///< Every token takes the shared expert. The width is 0 if there is none.
  bool gated_shared = false;
  kernels::Glu glu;

  /// If set, the tensors are gpt-oss's: everything has a bias, and gate and up rows alternate.
  bool interleaved = false;
};

/// What a family has where its config says nothing.
struct RopeDefaults {
  double theta = 1e4;
  double rotated_share = 1;  ///< A config may set this share of a head only if it is below 1.
  const char* scaling = "{}";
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
  IndexerConfig indexer;
  kernels::DeltaLayout delta;
  ExpertConfig experts;

  RopeDefaults rope_defaults;
  float norm_epsilon = 0;
  float norm_offset = 0;  ///< This is added to a norm's stored weights.
  bool attention_bias = false;
  bool ffn_bias = false;
  bool tied_embedding = false;
  std::vector<std::int32_t> eos_tokens;

  bool is_multimodal = false;  ///< A checkpoint may then hold tensors that we skip.
  int draft_layers = 0;  ///< A checkpoint may have this many layers that predict further tokens.

  /// This describes the first setting that changes the arithmetic in a way that the built-in engine
  /// lacks, or is empty. The sizes above still hold.
  std::string unsupported;
};

JsonField text_config_of(const JsonField& file);

/// Reads a config.json in either of transformers' dialects. Throws for an unknown family.
Architecture read_architecture(const JsonField& file);

/// Returns the type of a checkpoint's weights, such as "bf16", or "" if they are quantised.
std::string plain_format_of(const JsonField& file);

/// Reads "eos_token_id" of a config.json or generation_config.json: one id, a list, or none.
std::vector<std::int32_t> read_eos_tokens(const JsonField& file);

}  // namespace infersweep::model
