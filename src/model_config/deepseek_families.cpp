// DeepSeek's families, and those that are built on them.

#include <algorithm>
#include <array>

#include "model_config/parts.hpp"

namespace infersweep::model {
namespace {

void read_grouped_router(Settings& file, Architecture& config, int usual_groups, int usual_kept) {
  require_setting(config, file["scoring_func"], "sigmoid");
  require_setting(config, file["topk_method"], "noaux_tc");
  require_setting(config, file["moe_layer_freq"], "1");
  read_router(file, file["n_routed_experts"], config);
  kernels::Router& router = config.experts.router;
  for (const char* other_name : {"num_experts", "num_local_experts"}) {
    require_setting(config, file[other_name], std::to_string(router.experts));
  }
  router.scoring = kernels::Scoring::sigmoid;
  router.normalises = file["norm_topk_prob"].boolean_or(true);
  router.scale = static_cast<float>(file["routed_scaling_factor"].number_or(2.5, 0, 1e6));
  router.groups = file["n_group"].int32_or(usual_groups, 1, kernels::max_expert_groups);
  router.kept_groups = file["topk_group"].int32_or(usual_kept, 1, kernels::max_expert_groups);
  require_divisor(file["n_group"], router.groups, "n_routed_experts", router.experts);
  const int group_size = router.experts / router.groups;
  if (router.kept_groups > router.groups || router.kept_groups * group_size < router.chosen ||
      (router.groups > 1 && group_size < 2)) {
    file["topk_group"].reject(
        fmt::format("cannot keep {} of {} groups of {}, and choose {} experts", router.kept_groups,
                    router.groups, group_size, router.chosen));
  }

  config.experts.width = file["moe_intermediate_size"].int32(1, max_width);
  config.experts.shared_width = config.experts.width * file["n_shared_experts"].int32_or(1, 0, 64);
  const std::size_t dense_layers = file["first_k_dense_replace"].int32_or(3, 0, max_layers);
  for (std::size_t layer = 0; layer < config.layers.size(); ++layer) {
    config.layers[layer] = {Mixer::latent_attention, layer >= dense_layers};
  }
  apply_by_layer(file["mlp_layer_types"], config, &LayerKind::has_experts,
                 {{"dense", false}, {"sparse", true}});
}

void read_deepseek(Settings& file, Architecture& config) {
  read_latent_attention(file, config, 1536, 128, 128);
  read_grouped_router(file, config, 8, 4);
}

/// Kimi-K2.5 and its successors put a vision tower beside Kimi-K2.
void read_kimi_k25(Settings& file, Architecture& config) {
  if (file["model_type"].plain() != "deepseek_v3") {
    require_setting(config, file["model_type"], "kimi_k2");
  }
  read_deepseek(file, config);
}

void read_token_indexer(Settings& file, Architecture& config, int usual_heads) {
  if (config.latent.query_rank == 0) {
    file["q_lora_rank"].reject("is null, but the indexer needs it");
  }
  read_by_layer<bool>(file["layer_types"], config,
                      {{"indexed_attention", true}, {"deepseek_sparse_attention", true}});
  IndexerConfig& indexer = config.indexer;
  indexer.heads = file["index_n_heads"].int32_or(usual_heads, 1, max_heads);
  indexer.head_size =
      file["index_head_dim"].int32_or(128, config.latent.rope_size, kernels::max_latent_size);
  indexer.tokens = file["index_topk"].int32_or(2048, 1, max_context);
  for (LayerKind& layer : config.layers) {
    layer.has_indexer = true;
  }
}

void read_deepseek_v32(Settings& file, Architecture& config) {
  read_deepseek(file, config);
  read_token_indexer(file, config, 64);
  config.indexer.adjacent_pairs = false;
  require_setting(config, file["indexer_rope_interleave"], "false");
  require_setting(config, file["index_topk_freq"], "1");
  read_by_layer<bool>(file["indexer_types"], config, {{"full", true}});
}

/// A config has a list, or a pattern of letters, or else a period that starts after some layers.
void read_shared_indexers(Settings& file, Architecture& config) {
  const int period = file["index_topk_freq"].int32_or(1, 1, max_layers);
  const int offset = file["index_skip_topk_offset"].int32_or(2, 0, max_layers);
  for (int layer = 0; layer < std::ssize(config.layers); ++layer) {
    config.layers[layer].has_indexer = std::max(layer - offset + 1, 0) % period == 0;
  }
  const JsonField listed = file["indexer_types"].or_else(file["index_topk_pattern"]);
  if (!listed.is_string()) {
    apply_by_layer(listed, config, &LayerKind::has_indexer, {{"full", true}, {"shared", false}});
  } else if (const std::string& letters = listed.string();
             letters.size() < config.layers.size() ||
             letters.find_first_not_of("FS") != std::string::npos) {
    listed.reject("must have an F or an S for each layer");
  } else {
    for (std::size_t layer = 0; layer < config.layers.size(); ++layer) {
      config.layers[layer].has_indexer = letters[layer] == 'F';
    }
  }
  if (!config.layers.front().has_indexer) {
    listed.or_else(file["index_skip_topk_offset"])
        .reject("leaves the first layer without an indexer");
  }
}

void read_glm(Settings& file, Architecture& config) {
  read_latent_attention(file, config, 2048, 192, 256);
  read_grouped_router(file, config, 1, 1);
  read_token_indexer(file, config, 32);
  config.indexer.adjacent_pairs = file["indexer_rope_interleave"].boolean_or(true);
  read_shared_indexers(file, config);
}

/// The published config names each layer's kind by its usual rate, and transformers by a word.
void read_compression(Settings& file, Architecture& config) {
  enum class Kind { window, sparse, heavy };
  const std::vector<Kind> listed =
      read_by_layer<Kind>(file["layer_types"].or_else(file["compress_ratios"]), config,
                          {{"sliding_attention", Kind::window},
                           {"0", Kind::window},
                           {"compressed_sparse_attention", Kind::sparse},
                           {"4", Kind::sparse},
                           {"heavily_compressed_attention", Kind::heavy},
                           {"128", Kind::heavy}});
  constexpr int max_rate = 1024;
  const JsonField rates = file["compress_rates"];
  const int sparse_rate = file["compress_rate_csa"]
                              .or_else(rates["compressed_sparse_attention"])
                              .int32_or(4, 2, max_rate);
  const int heavy_rate = file["compress_rate_hca"]
                             .or_else(rates["heavily_compressed_attention"])
                             .int32_or(128, 2, max_rate);
  for (std::size_t index = 0; index < config.layers.size(); ++index) {
    const Kind usual = index > 2 && index % 2 == 1 ? Kind::sparse : Kind::heavy;
    const Kind kind = index < listed.size() ? listed[index] : usual;
    LayerKind& layer = config.layers[index];
    layer.mixer = Mixer::compressed_attention;
    layer.has_indexer = kind == Kind::sparse;
    if (kind != Kind::window) {
      layer.compression = layer.has_indexer ? sparse_rate : heavy_rate;
    }
  }
}

void read_compressed_attention(Settings& file, Architecture& config) {
  CompressedConfig& shape = config.compressed;
  shape = {.heads = file["num_attention_heads"].int32(1, max_heads),
           .head_size = file["head_dim"].int32_or(512, 1, kernels::max_latent_size),
           .query_rank = file["q_lora_rank"].int32_or(1024, 1, max_width),
           .window = file["sliding_window"].int32_or(128, 1, max_context),
           .groups = file["o_groups"].int32_or(8, 1, max_heads),
           .group_rank = file["o_lora_rank"].int32_or(1024, 1, max_width)};
  require_divisor(file["o_groups"], shape.groups, "num_attention_heads", shape.heads);
  require_multiple(config, file["head_dim"], shape.head_size, kernels::linear_head_multiple);
  require_setting(config, file["num_key_value_heads"], "1");
  require_setting(config, file["attention_bias"], "false");
  read_compression(file, config);

  config.indexer = {.heads = file["index_n_heads"].int32_or(64, 1, max_heads),
                    .head_size = file["index_head_dim"].int32_or(128, 1, kernels::max_latent_size),
                    .tokens = file["index_topk"].int32_or(512, 1, max_context)};
  require_multiple(config, file["index_head_dim"], config.indexer.head_size,
                   kernels::token_width_multiple);

  const double share =
      file["qk_rope_head_dim"].number_or(shape.head_size / 8.0, 2, shape.head_size) /
      shape.head_size;
  config.rope_defaults = {.theta = 160000,
                          .rotated_share = share,
                          .may_be_partial = true,
                          .part = "compress",
                          .theta_key = "compress_rope_theta",
                          .yarn_has_gain = false};
  config.window_rope_defaults = RopeDefaults{
      .rotated_share = share, .may_be_partial = true, .part = "main", .is_scaled = false};
}

void read_deepseek_v4(Settings& file, Architecture& config) {
  read_compressed_attention(file, config);
  config.streams = {.count = file["hc_mult"].int32_or(4, 1, kernels::max_streams),
                    .sinkhorn_rounds = file["hc_sinkhorn_iters"].int32_or(20, 1, 1000),
                    .epsilon = static_cast<float>(file["hc_eps"].number_or(1e-6, 0, 1))};

  require_setting(config, file["scoring_func"], "sqrtsoftplus");
  require_setting(config, file["topk_method"], "noaux_tc");
  require_setting(config, file["n_shared_experts"], "1");
  require_setting(config, file["mlp_bias"], "false");
  read_router(file, file["n_routed_experts"], config);
  config.experts.router.scoring = kernels::Scoring::root_softplus;
  config.experts.router.scale =
      static_cast<float>(file["routed_scaling_factor"].number_or(1.5, 0, 1e6));
  config.experts.width = config.experts.shared_width =
      file["moe_intermediate_size"].int32(1, max_width);
  config.glu.limit = static_cast<float>(file["swiglu_limit"].number_or(10, 1e-30, 1e30));
  const std::size_t hashed = file["num_hash_layers"].int32_or(3, 0, max_layers);
  for (std::size_t layer = 0; layer < config.layers.size(); ++layer) {
    config.layers[layer].routes_by_token = layer < hashed;
  }
  apply_by_layer(file["mlp_layer_types"], config, &LayerKind::routes_by_token,
                 {{"hash_moe", true}, {"moe", false}});
}

}  // namespace

std::span<const Family> deepseek_families() {
  static constexpr std::array families = {
      Family{"deepseek_v3", 4096, 1e-6, read_deepseek},
      Family{"kimi_k2", 4096, 1e-6, read_deepseek},
      Family{"kimi_k25", 4096, 1e-6, read_kimi_k25},
      Family{"deepseek_v32", 163840, 1e-6, read_deepseek_v32},
      Family{"glm_moe_dsa", 202752, 1e-5, read_glm},
      Family{"deepseek_v4", 1048576, 1e-6, read_deepseek_v4},
  };
  return families;
}

}  // namespace infersweep::model
