#include "check/tiny_models.hpp"

namespace infersweep::check {
namespace {

/// Both sides round to bf16, at different places. With int8, only the CPU may quantise its inputs.
constexpr double bf16_tolerance = 0.06;
constexpr double int8_tolerance = 0.15;

std::string config_with(const std::string& settings) {
  return R"({"num_hidden_layers": 2, "hidden_size": 128, "vocab_size": 515,
             "max_position_embeddings": 256, )" +
         settings + "}";
}

/// Qwen3's head norms give synthetic weights scores that are large enough for attention to matter.
constexpr const char* dense = R"(
  "model_type": "qwen3", "intermediate_size": 200, "num_attention_heads": 6,
  "num_key_value_heads": 2, "head_dim": 64, "rms_norm_eps": 1e-6, "rope_theta": 10000)";

// Every token takes every expert, since rounding would now and then change a choice among them.

constexpr const char* qwen3_moe = R"(
  "model_type": "qwen3_moe", "intermediate_size": 64, "num_attention_heads": 2,
  "num_key_value_heads": 1, "head_dim": 64, "num_experts": 3, "num_experts_per_tok": 3,
  "moe_intermediate_size": 64)";

constexpr const char* qwen3_5 = R"(
  "model_type": "qwen3_5_moe_text", "full_attention_interval": 2, "num_attention_heads": 2,
  "num_key_value_heads": 1, "head_dim": 64, "linear_num_key_heads": 1, "linear_num_value_heads": 2,
  "linear_key_head_dim": 32, "linear_value_head_dim": 32, "num_experts": 2,
  "num_experts_per_tok": 2, "moe_intermediate_size": 64, "shared_expert_intermediate_size": 32)";

constexpr const char* gpt_oss = R"(
  "model_type": "gpt_oss", "num_attention_heads": 2, "num_key_value_heads": 1,
  "sliding_window": 40, "num_local_experts": 2, "num_experts_per_tok": 2, "intermediate_size": 96)";

constexpr const char* latent_with_experts = R"(
  "intermediate_size": 64, "num_attention_heads": 2, "q_lora_rank": 64, "kv_lora_rank": 64,
  "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 32, "first_k_dense_replace": 1,
  "n_routed_experts": 2, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1,
  "moe_intermediate_size": 64, )";

constexpr const char* deepseek = R"("model_type": "deepseek_v3")";
constexpr const char* glm =
    R"("model_type": "glm_moe_dsa", "index_n_heads": 2, "index_head_dim": 32, "index_topk": 144)";

constexpr const char* gemma3 = R"(
  "model_type": "gemma3_text", "intermediate_size": 64, "num_attention_heads": 2,
  "num_key_value_heads": 1, "head_dim": 64, "sliding_window": 24, "sliding_window_pattern": 2)";

constexpr const char* minimax_m3 = R"(
  "model_type": "minimax_m3_vl_text", "num_attention_heads": 2, "num_key_value_heads": 1,
  "head_dim": 64, "layer_types": ["full_attention", "indexed_attention"], "index_n_heads": 1,
  "index_head_dim": 64, "index_block_size": 64, "index_topk_blocks": 1, "num_local_experts": 2,
  "num_experts_per_tok": 2, "intermediate_size": 64, "shared_intermediate_size": 64)";

constexpr const char* deepseek_v4 = R"(
  "model_type": "deepseek_v4", "num_attention_heads": 2, "head_dim": 64, "q_lora_rank": 64,
  "o_groups": 2, "o_lora_rank": 64, "sliding_window": 24, "compress_ratios": [128, 4],
  "index_n_heads": 2, "index_head_dim": 32, "index_topk": 36, "n_routed_experts": 2,
  "num_experts_per_tok": 2, "num_hash_layers": 1, "moe_intermediate_size": 64)";

constexpr const char* kimi_k3 = R"(
  "model_type": "kimi_linear", "hidden_act": "situ", "activation_situ_beta": 4,
  "activation_situ_linear_beta": 25, "attn_res_block_size": 1, "num_attention_heads": 2,
  "q_lora_rank": 64, "kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16,
  "v_head_dim": 32, "mla_use_nope": true, "mla_use_output_gate": true,
  "linear_attn_config": {"kda_layers": [1], "full_attn_layers": [2], "num_heads": 2, "head_dim": 32,
    "short_conv_kernel_size": 4, "gate_lower_bound": -5, "use_full_rank_gate": true},
  "num_experts": 2, "num_experts_per_token": 2, "num_shared_experts": 1,
  "moe_intermediate_size": 64, "routed_expert_hidden_size": 64, "latent_moe_use_norm": true)";

}  // namespace

std::vector<TinyModel> tiny_models() {
  using enum kernels::WeightFormat;
  constexpr auto fp8_cache = kernels::CacheFormat::fp8;
  const std::string latent = latent_with_experts;
  return {
      {"tiny model bf16", config_with(dense), bf16, bf16_tolerance},
      {"tiny model int8", config_with(dense), int8, int8_tolerance},
      {"tiny family qwen3_moe fp8", config_with(qwen3_moe), fp8, bf16_tolerance},
      {"tiny family qwen3_5_moe nvfp4", config_with(qwen3_5), nvfp4, bf16_tolerance},
      {"tiny family gpt_oss mxfp4", config_with(gpt_oss), mxfp4, bf16_tolerance},
      {"tiny family deepseek_v3 fp8, fp8 cache", config_with(latent + deepseek), fp8,
       bf16_tolerance, fp8_cache},
      {"tiny family glm_moe_dsa bf16", config_with(latent + glm), bf16, bf16_tolerance},
      {"tiny family gemma3 bf16", config_with(gemma3), bf16, bf16_tolerance},
      {"tiny family minimax_m3 nvfp4", config_with(minimax_m3), nvfp4, bf16_tolerance},
      {"tiny family deepseek_v4 fp8", config_with(deepseek_v4), fp8, bf16_tolerance},
      {"tiny family kimi_k3 int4", config_with(kimi_k3), int4, bf16_tolerance},
  };
}

}  // namespace infersweep::check
