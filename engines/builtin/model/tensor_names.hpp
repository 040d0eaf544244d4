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

  const char* attention = "self_attn.";
  const char* mixer_norm = "input_layernorm";
  const char* ffn_norm = "post_attention_layernorm";
  const char* mixer_result_norm = nullptr;
  const char* ffn_result_norm = nullptr;

  /// One tensor holds queries, keys and values, and another the gate and up projections.
  bool fuses_projections = false;

  const char* experts_block = "mlp.";
  const char* choice_bias = "gate.e_score_correction_bias";  ///< It follows `experts_block`.
  GluNames expert;
  GluNames shared_expert;
};

/// The text model of a multimodal checkpoint lies under one of several prefixes, which `checkpoint`
/// decides if it is not null.
TensorNames names_of(const Config& config, const weights::TensorSource* checkpoint);

/// Returns whether a checkpoint may hold this tensor although the table does not list it.
bool is_redundant_tensor(const Config& config, std::string_view name);

}  // namespace infersweep::model
