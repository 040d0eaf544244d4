// The families whose attention has keys and values for each KV head.

#include <algorithm>
#include <array>
#include <cmath>

#include "core/strings.hpp"
#include "model_config/parts.hpp"

namespace infersweep::model {
namespace {

/// These stand in for what a config leaves out. 0 means that a size follows from the others.
struct UsualHeads {
  int query_heads = 0;
  int kv_heads = 0;
  int head_size = 0;
};

/// Without a list, every `period`-th layer is full attention and the rest are `other`.
void read_mixers(Settings& file, Architecture& config, const char* other_name, Mixer other,
                 int period) {
  for (std::size_t layer = 0; layer < config.layers.size(); ++layer) {
    config.layers[layer].mixer = (layer + 1) % period == 0 ? Mixer::attention : other;
  }
  apply_by_layer(file["layer_types"], config, &LayerKind::mixer,
                 {{"full_attention", Mixer::attention}, {other_name, other}});
}

void read_heads(Settings& file, Architecture& config, UsualHeads usual, RopeDefaults rope) {
  require_setting(config, file["rope_interleaved"], "false");
  kernels::HeadLayout& heads = config.attention.heads;
  heads.query_heads = read_size(file["num_attention_heads"], usual.query_heads, max_heads);
  heads.kv_heads = file["num_key_value_heads"].int32_or(
      usual.kv_heads > 0 ? usual.kv_heads : heads.query_heads, 1, max_heads);
  require_divisor(file["num_key_value_heads"], heads.kv_heads, "num_attention_heads",
                  heads.query_heads);
  heads.head_size =
      read_even(file["head_dim"],
                usual.head_size > 0 ? usual.head_size : config.hidden_size / heads.query_heads,
                max_head_size);
  config.rope_defaults = rope;
}

void read_attention(Settings& file, Architecture& config, UsualHeads usual, RopeDefaults rope) {
  require_setting(config, file["use_sliding_window"], "false");
  read_heads(file, config, usual, rope);
}

/// Without a list, the layers from `first` on have the window. A window of 0 leaves none with one.
void slide_from(Settings& file, Architecture& config, int window, std::size_t first) {
  config.attention.window = window;
  const Mixer sliding = window > 0 ? Mixer::sliding_attention : Mixer::attention;
  for (std::size_t layer = first; layer < config.layers.size(); ++layer) {
    config.layers[layer].mixer = sliding;
  }
  apply_by_layer(file["layer_types"], config, &LayerKind::mixer,
                 {{"full_attention", Mixer::attention}, {"sliding_attention", sliding}});
}

void read_clamped_glu(Settings& file, Architecture& config) {
  config.glu = {.limit = static_cast<float>(file["swiglu_limit"].number_or(7, 0, 1e30)),
                .sharpness = static_cast<float>(file["swiglu_alpha"].number_or(1.702, 0, 1e6)),
                .up_offset = 1};
}

void read_dense(Settings& file, Architecture& config, int usual_head_size) {
  read_attention(file, config, {.head_size = usual_head_size}, {});
  read_mixers(file, config, "full_attention", Mixer::attention, 1);
}

void read_llama(Settings& file, Architecture& config) {
  read_dense(file, config, 0);
}

void read_qwen2(Settings& file, Architecture& config) {
  read_heads(file, config, {}, {});
  config.attention_bias = true;
  config.output_bias = false;
  const bool slides = file["use_sliding_window"].boolean_or(false);
  slide_from(file, config, slides ? read_nullable(file, "sliding_window", 4096, max_context) : 0,
             file["max_window_layers"].int32_or(28, 0, max_layers));
}

void read_mistral(Settings& file, Architecture& config) {
  read_attention(file, config, {.kv_heads = 8}, {});
  slide_from(file, config, read_nullable(file, "sliding_window", 4096, max_context), 0);
}

void read_mixtral(Settings& file, Architecture& config) {
  read_attention(file, config, {.kv_heads = 8}, {.theta = 1e6});
  slide_from(file, config, file["sliding_window"].int32_or(0, 1, max_context), 0);
  read_router(file, file["num_local_experts"].or_else(file["num_experts"]), config);
  config.experts.width = file["intermediate_size"].int32(1, max_width);
}

void read_phi3(Settings& file, Architecture& config) {
  read_attention(file, config, {}, {.may_be_partial = true, .is_longrope = true});
  slide_from(file, config, file["sliding_window"].int32_or(0, 1, max_context), 0);
  require_setting(config, file["lm_head_bias"], "false");
  require_setting(config, file["full_attn_mod"], "1");
}

void read_gemma3(Settings& file, Architecture& config) {
  read_attention(file, config, {8, 4, 256}, {.theta = 1e6, .part = "full_attention"});
  config.window_rope_defaults = RopeDefaults{
      .part = "sliding_attention", .theta_key = "rope_local_base_freq", .is_scaled = false};
  config.attention.head_norms = true;
  config.attention.window = file["sliding_window"].int32_or(4096, 1, max_context);
  config.attention.score_divisor = file["query_pre_attn_scalar"].number_or(256, 1e-6, 1e12);
  read_mixers(file, config, "sliding_attention", Mixer::sliding_attention,
              file["sliding_window_pattern"].int32_or(6, 1, max_layers));
  config.norm_offset = 1;
  config.has_result_norms = true;
  config.embedding_scale = std::sqrt(static_cast<float>(config.hidden_size));
}

void read_qwen3(Settings& file, Architecture& config) {
  read_dense(file, config, 128);
  config.attention.head_norms = true;
}

void read_qwen3_moe(Settings& file, Architecture& config) {
  read_dense(file, config, 0);
  config.attention.head_norms = true;
  read_router(file, file["num_local_experts"].or_else(file["num_experts"]), config);
  config.experts.width = file["moe_intermediate_size"].int32(1, max_width);
  config.experts.router.normalises = file["norm_topk_prob"].boolean_or(false);
  const int period = file["decoder_sparse_step"].int32_or(1, 1, max_layers);
  const std::vector<int> dense = file["mlp_only_layers"].integers(0, max_layers);
  for (int layer = 0; layer < std::ssize(config.layers); ++layer) {
    config.layers[layer].has_experts =
        (layer + 1) % period == 0 && std::ranges::count(dense, layer) == 0;
  }
}

void read_qwen3_5(Settings& file, Architecture& config) {
  read_attention(file, config, {.head_size = 256}, {.rotated_share = 0.25, .may_be_partial = true});
  require_setting(config, file["attn_output_gate"], "true");
  if (file["output_gate_type"].plain() != "swish") {
    require_setting(config, file["output_gate_type"], "silu");
  }
  config.attention.head_norms = true;
  config.attention.gated = true;
  config.norm_offset = 1;
  config.draft_layers = file["mtp_num_hidden_layers"].int32_or(1, 0, max_layers);
  read_mixers(file, config, "linear_attention", Mixer::delta_net,
              file["full_attention_interval"].int32_or(4, 1, max_layers));

  kernels::DeltaLayout& delta = config.delta;
  delta.key_heads = file["linear_num_key_heads"].int32_or(16, 1, max_heads);
  delta.value_heads = file["linear_num_value_heads"].int32_or(32, 1, max_heads);
  require_divisor(file["linear_num_key_heads"], delta.key_heads, "linear_num_value_heads",
                  delta.value_heads);
  delta.key_size = read_even(file["linear_key_head_dim"], 128, kernels::max_delta_head_size);
  delta.value_size = file["linear_value_head_dim"].int32_or(128, 1, kernels::max_delta_head_size);
  delta.conv_width = file["linear_conv_kernel_dim"].int32_or(4, 1, kernels::max_conv_width);
}

void read_qwen3_5_moe(Settings& file, Architecture& config) {
  read_qwen3_5(file, config);
  read_router(file, file["num_experts"], config);
  config.experts.width = file["moe_intermediate_size"].int32(1, max_width);
  config.experts.shared_width = file["shared_expert_intermediate_size"].int32_or(512, 1, max_width);
  config.experts.gated_shared = true;
}

void read_gpt_oss(Settings& file, Architecture& config) {
  constexpr const char* usual_scaling = R"({"rope_type": "yarn", "factor": 32, "truncate": false,
                                            "original_max_position_embeddings": 4096})";
  read_attention(file, config, {.head_size = 64}, {.theta = 150000, .scaling = usual_scaling});
  config.attention.sinks = true;
  config.attention.window = file["sliding_window"].int32_or(128, 1, max_context);
  config.attention_bias = config.output_bias = file["attention_bias"].boolean_or(true);
  read_mixers(file, config, "sliding_attention", Mixer::sliding_attention, 2);

  read_router(file, file["num_local_experts"].or_else(file["num_experts"]), config);
  config.experts.width = file["intermediate_size"].int32(1, max_width);
  config.experts.interleaved = true;
  read_clamped_glu(file, config);
}

/// transformers has the sizes beside all others, and the published config in an object of their
/// own.
void read_block_indexer(Settings& file, Architecture& config) {
  const JsonField sparse = file["sparse_attention_config"];
  for (const std::string& key : sparse.keys()) {
    if (!is_among(key, {"sparse_attention_freq", "sparse_block_size", "sparse_disable_index_value",
                        "sparse_index_dim", "sparse_init_block", "sparse_local_block",
                        "sparse_num_index_heads", "sparse_score_type", "sparse_topk_blocks",
                        "use_sparse_attention"})) {
      note_unsupported(config, sparse[key], "is not supported");
    }
  }
  require_setting(config, sparse["use_sparse_attention"], "true");
  require_setting(config, sparse["sparse_init_block"], "0");
  require_setting(config, sparse["sparse_score_type"], "max");
  apply_by_layer(file["layer_types"].or_else(sparse["sparse_attention_freq"]), config,
                 &LayerKind::has_indexer,
                 {{"full_attention", false},
                  {"0", false},
                  {"indexed_attention", true},
                  {"minimax_m3_sparse", true},
                  {"1", true}});
  const JsonField lacks_values = sparse["sparse_disable_index_value"];
  for (std::size_t layer = 0; layer < std::min(lacks_values.size(), config.layers.size());
       ++layer) {
    if (config.layers[layer].has_indexer) {
      require_setting(config, lacks_values.at(layer), "1");
    }
  }
  if (std::ranges::none_of(config.layers, &LayerKind::has_indexer)) {
    return;
  }

  const JsonField block_size = sparse["sparse_block_size"].or_else(file["index_block_size"]);
  kernels::BlockChoice& choice = config.attention.blocks;
  choice.tokens = block_size.int32_or(128, 1, 1 << 12);
  choice.blocks =
      sparse["sparse_topk_blocks"].or_else(file["index_topk_blocks"]).int32_or(16, 1, 1 << 12);
  choice.local = sparse["sparse_local_block"]
                     .or_else(file["index_local_blocks"])
                     .int32_or(1, 1, choice.blocks);
  require_multiple(config, block_size, choice.tokens, kernels::block_token_multiple);

  const JsonField heads = sparse["sparse_num_index_heads"].or_else(file["index_n_heads"]);
  const JsonField size = sparse["sparse_index_dim"].or_else(file["index_head_dim"]);
  config.indexer = {.heads = heads.int32_or(4, 1, kernels::max_block_index_heads),
                    .head_size = size.int32_or(128, 1, kernels::max_latent_size),
                    .tokens = choice.tokens * choice.blocks,
                    .adjacent_pairs = false};
  require_multiple(config, size, config.indexer.head_size, kernels::token_width_multiple);
  if (config.indexer.heads != config.attention.heads.kv_heads) {
    heads.reject(fmt::format("({}) must equal num_key_value_heads", config.indexer.heads));
  }
  read_even(file["head_dim"], 128, kernels::max_block_head_size);
}

void read_minimax_m3(Settings& file, Architecture& config) {
  read_attention(file, config, {.kv_heads = 4, .head_size = 128},
                 {.theta = 5e6, .may_be_partial = true});
  config.attention.head_norms = true;
  config.norm_offset = 1;
  require_setting(config, file["n_shared_experts"], "1");
  require_setting(config, file["qk_norm_type"], "per_head");
  require_setting(config, file["scoring_func"], "sigmoid");
  require_setting(config, file["use_gemma_norm"], "true");
  require_setting(config, file["use_routing_bias"], "true");
  const double share = file["rope_parameters"]["partial_rotary_factor"]
                           .or_else(file["partial_rotary_factor"])
                           .number_or(1, 0, 1);
  require_setting(config, file["rotary_dim"],
                  std::to_string(static_cast<int>(share * config.attention.heads.head_size)));
  read_block_indexer(file, config);

  read_clamped_glu(file, config);
  read_router(file, file["num_local_experts"].or_else(file["num_experts"]), config);
  config.experts.router.scoring = kernels::Scoring::sigmoid;
  config.experts.router.scale =
      static_cast<float>(file["routed_scaling_factor"].number_or(2, 0, 1e6));
  config.experts.width = file["intermediate_size"].int32(1, max_width);
  require_setting(config, file["moe_intermediate_size"], std::to_string(config.experts.width));
  config.experts.shared_width = file["shared_intermediate_size"].int32_or(3072, 1, max_width);
  apply_by_layer(file["mlp_layer_types"].or_else(file["moe_layer_freq"]), config,
                 &LayerKind::has_experts,
                 {{"dense", false}, {"0", false}, {"sparse", true}, {"1", true}});
  if (!std::ranges::all_of(config.layers, &LayerKind::has_experts)) {
    config.ffn_size = file["dense_intermediate_size"].int32_or(12288, 1, max_width);
  }
}

}  // namespace

std::span<const Family> attention_families() {
  static constexpr std::array families = {
      Family{"llama", 2048, 1e-6, read_llama},
      Family{"qwen2", 32768, 1e-6, read_qwen2},
      Family{"mistral", 131072, 1e-6, read_mistral},
      Family{"mixtral", 131072, 1e-5, read_mixtral},
      Family{"phi3", 4096, 1e-5, read_phi3},
      Family{"gemma3", 131072, 1e-6, read_gemma3, "gelu_pytorch_tanh", 262208, true},
      Family{"gemma3_text", 131072, 1e-6, read_gemma3, "gelu_pytorch_tanh", 262208, true},
      Family{"qwen3", 32768, 1e-6, read_qwen3},
      Family{"qwen3_moe", 32768, 1e-6, read_qwen3_moe},
      Family{"qwen3_5", 32768, 1e-6, read_qwen3_5},
      Family{"qwen3_5_text", 32768, 1e-6, read_qwen3_5},
      Family{"qwen3_5_moe", 32768, 1e-6, read_qwen3_5_moe},
      Family{"qwen3_5_moe_text", 32768, 1e-6, read_qwen3_5_moe},
      Family{"gpt_oss", 131072, 1e-5, read_gpt_oss},
      Family{"minimax_m3", 524288, 1e-6, read_minimax_m3, "swigluoai"},
      Family{"minimax_m3_vl", 524288, 1e-6, read_minimax_m3, "swigluoai"},
      Family{"minimax_m3_vl_text", 524288, 1e-6, read_minimax_m3, "swigluoai"},
  };
  return families;
}

}  // namespace infersweep::model
