#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "json/json.hpp"
#include "kernels/layer_views.hpp"
#include "model/rope.hpp"
#include "text/model_source.hpp"
#include "weights/quantization.hpp"

namespace infersweep::model {

/// The part of a layer that looks at other tokens.
enum class Mixer { attention, sliding_attention, latent_attention, delta_net };

struct LayerKind {
  Mixer mixer = Mixer::attention;
  bool has_experts = false;
};

/// Grouped-query attention.
struct AttentionConfig {
  kernels::HeadLayout heads;
  int window = 0;  ///< Of the sliding layers.
  bool head_norms = false;
  bool gated = false;  ///< q_proj also makes a gate for each feature of the output.
  bool sinks = false;

  [[nodiscard]] int query_width() const { return heads.query_heads * heads.head_size; }
  [[nodiscard]] int kv_width() const { return heads.kv_heads * heads.head_size; }
  [[nodiscard]] int qkv_width() const { return query_width() + 2 * kv_width(); }
};

/// Of the norms within latent attention and its indexer, whatever the config gives for the others.
inline constexpr float latent_norm_epsilon = 1e-6F;

/// Multi-head latent attention.
struct LatentConfig {
  int heads = 0;
  int query_rank = 0;  ///< 0 if queries come straight from the layer's input.
  int rank = 0;
  int plain_size = 0;  ///< The features of a query or key that are not rotated.
  int rope_size = 0;
  int value_size = 0;
  bool adjacent_pairs = true;

  [[nodiscard]] int query_size() const { return plain_size + rope_size; }
};

/// Chooses the tokens that latent attention sees.
struct IndexerConfig {
  int heads = 0;  ///< 0 if there is none.
  int head_size = 0;
  int tokens = 0;
  bool adjacent_pairs = true;
};

struct ExpertConfig {
  kernels::Router router;  ///< Without its bias.
  int width = 0;
  int shared_width = 0;  ///< Of the expert that every token takes; 0 if there is none.
  bool gated_shared = false;
  kernels::Glu glu;

  /// gpt-oss's tensors: everything has a bias, and gate and up rows alternate.
  bool interleaved = false;
};

/// A decoder whose layers are each a mixer and a feed-forward part, both after an RMS norm.
struct Config {
  std::string model_type;
  std::vector<LayerKind> layers;
  int hidden_size = 0;
  int ffn_size = 0;  ///< Of the layers without experts.
  int vocabulary = 0;
  int trained_context = 0;

  // A part that no layer has is all zeros.
  AttentionConfig attention;
  LatentConfig latent;
  IndexerConfig indexer;
  kernels::DeltaLayout delta;
  ExpertConfig experts;

  Rope rope;
  float score_scale = 0;
  float norm_epsilon = 0;
  float norm_offset = 0;  ///< Added to a norm's stored weights.
  bool attention_bias = false;
  bool ffn_bias = false;
  bool tied_embedding = false;
  std::vector<std::int32_t> eos_tokens;

  bool is_multimodal = false;   ///< A checkpoint may then hold tensors that we skip.
  int draft_layers = 0;         ///< That a checkpoint may have, to predict further tokens.
  bool has_draft_head = false;  ///< The first of those is loaded, as the last of `layers`.

  weights::Quantization quantization;

  [[nodiscard]] int main_layers() const {
    return static_cast<int>(layers.size()) - (has_draft_head ? 1 : 0);
  }

  /// The widest input of a mixer's output projection.
  [[nodiscard]] int mixed_width() const;
};

/// Reads a config.json in either of transformers' dialects. A setting that would change the
/// model's arithmetic and that we do not implement is refused, never ignored.
Config read_config(const JsonField& file);

/// With the hf_quant_config.json that may lie beside it.
Config load_config(text::ModelSource& source);

/// Throws if the model has none.
void add_draft_head(Config& config);

/// "eos_token_id" of a config.json or generation_config.json: one id, a list, or none.
std::vector<std::int32_t> read_eos_tokens(const JsonField& file);

}  // namespace infersweep::model
