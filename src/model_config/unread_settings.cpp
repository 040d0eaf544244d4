#include "model_config/unread_settings.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "model_config/parts.hpp"

namespace infersweep::model {
namespace {

/// `words` has a space between one word and the next.
bool is_listed(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

bool has_listed_word(std::string_view key, std::string_view words) {
  return std::ranges::any_of(split(key, '_'),
                             [&](std::string_view word) { return is_listed(word, words); });
}

/// The engine reads these when it builds the rotations and loads the weights.
bool is_read_later(std::string_view key, const Architecture& config) {
  return key == config.rope_defaults.theta_key ||
         (config.window_rope_defaults && key == config.window_rope_defaults->theta_key) ||
         is_listed(key,
                   "expert_dtype original_max_position_embeddings "
                   "partial_rotary_factor quantization_config rope_parameters rope_scaling");
}

/// These are about training, decoding, storage, the choice of kernels or where the model is from.
bool is_harmless(std::string_view key) {
  return key.starts_with('_') ||
         has_listed_word(key,
                         "aux checkpointing dropout dtype flash grad id ids implementation init "
                         "initializer jitter labels layerdrop learning liger loss mtp neftune "
                         "nextn padding pdrop smoothing unsloth version") ||
         is_listed(key,
                   "architectures auto_map base_model begin_suppress_tokens bf16 do_sample ep_size "
                   "finetuning_task fp16 id2label is_decoder is_llama_config "
                   "keys_to_ignore_at_inference label2id length_penalty library_name license "
                   "lora_alpha max_length max_seq_len model_max_length model_name model_type "
                   "name_or_path no_repeat_ngram_size num_beam_groups num_beams "
                   "num_return_sequences output_attentions output_hidden_states "
                   "output_router_logits pad_token pretraining_tp problem_type repetition_penalty "
                   "return_dict suppress_tokens task_specific_params temperature tokenizer_class "
                   "top_k top_p transformers.js_config typical_p use_bfloat16 use_cache");
}

/// Published configs have these beside the settings that decide, and no reference reads them.
bool is_redundant(std::string_view key, const Architecture& config) {
  if (key == "sliding_window") {
    return config.model_type.starts_with("qwen");  // Their use_sliding_window is false here.
  }
  if (config.latent.heads > 0 && is_listed(key, "head_dim num_key_value_heads qk_head_dim")) {
    return true;
  }
  if (config.model_type == "gpt_oss" &&
      is_listed(key, "experts_per_token initial_context_length")) {
    return true;
  }
  return is_listed(key, "intermediate_size max_window_layers");
}

bool is_switched_off(std::string_view key, const JsonField& value) {
  if (!has_listed_word(key, "factor multiplier scale scaling")) {
    return is_among(value.plain(), {"", "false", "0", "0.0", "[]", "{}"});
  }
  // A factor on attention's scores may replace the usual one, which is not 1.
  return is_among(value.plain(), {"", "false"}) ||
         (is_among(value.plain(), {"1", "1.0"}) && !has_listed_word(key, "attention attn softmax"));
}

bool names_arithmetic(std::string_view key) {
  return has_listed_word(
      to_lower(key),
      "act activation alibi alpha attention attn beta bias cap causal chunk clamp clip compression "
      "conv dim emb embd embed embedding embeddings eps epsilon expert experts factor ffn gate "
      "gated gating glu head heads hidden indexer kv latent layer layernorm layers limit logit "
      "logits loops mask mlp moe mrope multiplier mup nope norm normalize ntk qk qkv quantization "
      "rank residual rmsnorm rope rotary routed router routing scalar scale scaling sink sinks "
      "sliding softcap softcapping softmax sparse swa swiglu theta topk window yarn");
}

/// A config may state what its family does in any case, and must then state it rightly.
void check_stated_facts(Settings& file, Architecture& config) {
  for (const char* key : {"causal", "is_causal", "use_rms_norm", "use_rope"}) {
    require_setting(config, file[key], "true");
  }
  require_setting(config, file["parallel_block"], "false");
  require_setting(config, file["use_qk_norm"], config.attention.head_norms ? "true" : "false");
  if (const kernels::Router& router = config.experts.router; router.experts > 0) {
    require_setting(config, file["norm_topk_prob"], router.normalises ? "true" : "false");
  }
}

}  // namespace

void note_unread_settings(Settings& file, Architecture& config) {
  check_stated_facts(file, config);
  // The code that comes with a model may give any key a meaning, whatever its name.
  const bool has_own_code = file.object()["auto_map"].present();
  for (const std::string& key : file.object().keys()) {
    const JsonField value = file.object()[key];
    if (file.was_read(key) || is_read_later(key, config) || is_harmless(key) ||
        is_redundant(key, config) || is_switched_off(key, value)) {
      continue;
    }
    if (has_own_code || names_arithmetic(key)) {
      note_unsupported(
          config, value,
          fmt::format("is set, and may change the arithmetic in a way that the engine lacks for {}",
                      config.model_type));
    }
  }
}

}  // namespace infersweep::model
