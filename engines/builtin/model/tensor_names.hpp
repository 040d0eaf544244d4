#pragma once

#include <string>

#include "model/config.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::model {

struct GluNames {
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

/// The names in which the families' published checkpoints differ. The defaults are Llama's, and
/// those of a layer follow that layer's prefix.
struct TensorNames {
  std::string prefix = "model.";
  std::string embedding = "embed_tokens";  ///< It follows `prefix`.
  std::string head = "lm_head";
  std::string final_streams = "hc_head";  ///< It follows `prefix`.

  const char* attention = "self_attn.";
  const char* mixer_norm = "input_layernorm";
  const char* ffn_norm = "post_attention_layernorm";
  const char* mixer_result_norm = nullptr;
  const char* ffn_result_norm = nullptr;

  bool fuses_qkv = false;      ///< One tensor holds queries, keys and values.
  bool fuses_gate_up = false;  ///< One holds a dense part's gate and up projections.

  // These follow `attention`, in DeepSeek-V4 and in MiniMax-M3.
  const char* token_norm = "kv_norm";
  std::string block_indexer = "index_";

  const char* experts_block = "mlp.";
  const char* choice_bias = "gate.e_score_correction_bias";  ///< It follows `experts_block`.
  GluNames expert;
  GluNames shared_expert;
};

/// If `checkpoint` is not null, it decides between the published names and those that transformers
/// saves, and between the prefixes that a text model may lie under.
TensorNames names_of(const Config& config, const weights::TensorSource* checkpoint);

/// Returns whether a checkpoint may hold this tensor although the table does not list it.
bool is_redundant_tensor(const Config& config, std::string_view name);

}  // namespace infersweep::model
