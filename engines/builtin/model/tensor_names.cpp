#include "model/tensor_names.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include <fmt/core.h>

#include "core/strings.hpp"

namespace infersweep::model {
namespace {

constexpr GluNames numbered_projections = {"w1", "w3", "w2"};

TensorNames family_names(std::string_view type) {
  if (type == "phi3") {
    return {.fuses_qkv = true, .fuses_gate_up = true};
  }
  if (type.starts_with("gemma3")) {
    return {.ffn_norm = "pre_feedforward_layernorm",
            .mixer_result_norm = "post_attention_layernorm",
            .ffn_result_norm = "post_feedforward_layernorm"};
  }
  if (type == "mixtral" || type.starts_with("minimax_m3")) {
    return {.experts_block = "block_sparse_moe.",
            .choice_bias = "e_score_correction_bias",
            .expert = numbered_projections};
  }
  if (type == "kimi_k3" || type == "kimi_linear") {
    return {.experts_block = "block_sparse_moe.", .expert = numbered_projections};
  }
  if (type == "deepseek_v4") {
    return {.prefix = "",
            .embedding = "embed",
            .head = "head",
            .attention = "attn.",
            .mixer_norm = "attn_norm",
            .ffn_norm = "ffn_norm",
            .experts_block = "ffn.",
            .choice_bias = "gate.bias",
            .expert = numbered_projections,
            .shared_expert = numbered_projections};
  }
  return {};
}

/// transformers renames tensors as it loads them, and does not turn them all back when it saves.
void follow_saved_names(const Config& config, const weights::TensorSource& checkpoint,
                        TensorNames& names) {
  const auto any_layer_has = [&](const char* name) {
    return std::ranges::any_of(std::views::iota(0, config.main_layers()), [&](int layer) {
      return checkpoint.has(fmt::format("{}layers.{}.{}", names.prefix, layer, name));
    });
  };
  if (config.model_type == "deepseek_v4" && any_layer_has("attn.norm.weight")) {
    names.embedding = "embed_tokens";
    names.final_streams = "hc_head.hc";
    names.token_norm = "norm";
  } else if (names.experts_block == std::string_view("block_sparse_moe.") &&
             (any_layer_has("mlp.gate.weight") || any_layer_has("mlp.gate_up_proj.weight"))) {
    names = {.prefix = names.prefix,
             .head = names.head,
             .fuses_gate_up = true,
             .block_indexer = "indexer."};
  }
}

/// The layers after the last are heads that predict further tokens.
bool is_past_last_layer(const Config& config, std::string_view name) {
  if (!name.starts_with("model.layers.")) {
    return false;
  }
  const std::int64_t past = parse_integer(split(name, '.')[2]).value_or(0) - config.main_layers();
  return past >= 0 && past < config.draft_layers;
}

bool is_of_vision_tower(std::string_view name) {
  constexpr std::array parts = {"visual.", "vision_tower.", "multi_modal_projector.",
                                "mm_projector.", "patch_merge_mlp."};
  name.remove_prefix(name.starts_with("model.") ? std::size("model.") - 1 : 0);
  return std::ranges::any_of(parts, [&](const char* part) { return name.starts_with(part); });
}

}  // namespace

TensorNames names_of(const Config& config, const weights::TensorSource* checkpoint) {
  TensorNames names = family_names(config.model_type);
  const auto has_prefix = [&](const std::string& prefix) {
    return checkpoint != nullptr && (checkpoint->has(prefix + "norm.weight") ||
                                     checkpoint->has(prefix + names.embedding + ".weight"));
  };
  if (has_prefix("language_model.model.")) {
    names.prefix = "language_model.model.";
    names.head = "language_model.lm_head";
  } else if (has_prefix("model.language_model.") ||
             (config.is_multimodal && !has_prefix("model."))) {
    names.prefix = "model.language_model.";
  } else if (has_prefix("model.")) {
    names.prefix = "model.";
  }
  if (checkpoint != nullptr) {
    follow_saved_names(config, *checkpoint, names);
  }
  return names;
}

bool is_redundant_tensor(const Config& config, std::string_view name) {
  // Scales for quantising queries and attention weights, which we never do.
  const bool is_unused_scale = name.ends_with(".q_scale") ||
                               name.ends_with(".q_proj.output_scale") ||
                               name.ends_with(".prob_output_scale");
  // Qwen3.5's text model may be saved with the rest of its checkpoint.
  const bool has_other_parts = config.is_multimodal || config.attention.gated;
  const bool has_mtp_part = config.attention.gated || config.model_type.starts_with("minimax_m3") ||
                            config.compressed.heads > 0;
  const bool is_other_part =
      (has_other_parts && is_of_vision_tower(name)) ||
      (has_mtp_part && (name.starts_with("mtp.") || contains(name, ".mtp.")));
  return name.ends_with(".rotary_emb.inv_freq") || is_unused_scale || is_other_part ||
         is_past_last_layer(config, name) ||
         (config.tied_embedding && name.ends_with("lm_head.weight"));
}

}  // namespace infersweep::model
