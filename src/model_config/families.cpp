#include "model_config/families.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::model {
namespace {

constexpr int max_head_size = 1024;

int read_even(const JsonField& field, int usual, int highest) {
  const int size = field.int32_or(usual, 1, highest);
  if (size % 2 != 0 || size < 2 || size > highest) {
    field.reject(fmt::format("({}) must be even, and from 2 to {}", size, highest));
  }
  return size;
}

void require_divisor(const JsonField& field, int divisor, const char* whole_name, int whole) {
  if (whole % divisor != 0) {
    field.reject(fmt::format("({}) must divide {} ({})", divisor, whole_name, whole));
  }
}

/// A list with one of the known names for each layer. Empty if the config has none.
template <class Meaning>
std::vector<Meaning> read_by_layer(const JsonField& list, Architecture& config,
                                   const std::map<std::string, Meaning>& known) {
  std::vector<Meaning> meanings;
  for (const JsonField& name : list.items()) {
    if (!known.contains(name.string())) {
      name.reject(fmt::format("'{}' is not supported", printable(name.string())));
    }
    meanings.push_back(known.at(name.string()));
  }
  // A model that is cut down to its first layers may keep the whole list.
  if (list.present() && meanings.size() < config.layers.size() && known.size() > 1) {
    note_unsupported(
        config, list,
        fmt::format("has {} entries for {} layers", meanings.size(), config.layers.size()));
  }
  return meanings;
}

/// Without a list, every `period`-th layer is full attention and the rest are `other`.
void read_mixers(const JsonField& file, Architecture& config, const char* other_name, Mixer other,
                 int period) {
  const std::vector<Mixer> listed = read_by_layer<Mixer>(
      file["layer_types"], config, {{"full_attention", Mixer::attention}, {other_name, other}});
  for (std::size_t layer = 0; layer < config.layers.size(); ++layer) {
    const Mixer usual = (layer + 1) % period == 0 ? Mixer::attention : other;
    config.layers[layer].mixer = layer < listed.size() ? listed[layer] : usual;
  }
}

void read_attention(const JsonField& file, Architecture& config, int usual_size,
                    RopeDefaults rope) {
  for (const char* key : {"use_sliding_window", "rope_interleaved"}) {
    if (file[key].boolean_or(false)) {
      note_unsupported(config, file[key], "is true, which is not supported");
    }
  }
  kernels::HeadLayout& heads = config.attention.heads;
  heads.query_heads = file["num_attention_heads"].int32(1, max_heads);
  heads.kv_heads = file["num_key_value_heads"].int32_or(heads.query_heads, 1, max_heads);
  require_divisor(file["num_key_value_heads"], heads.kv_heads, "num_attention_heads",
                  heads.query_heads);
  heads.head_size = read_even(file["head_dim"],
                              usual_size > 0 ? usual_size : config.hidden_size / heads.query_heads,
                              max_head_size);
  config.rope_defaults = rope;
}

void read_router(const JsonField& file, const JsonField& count, Architecture& config) {
  kernels::Router& router = config.experts.router;
  router.experts = count.int32(1, kernels::max_experts);
  router.chosen =
      file["num_experts_per_tok"].int32(1, std::min(router.experts, kernels::max_chosen_experts));
  for (LayerKind& layer : config.layers) {
    layer.has_experts = true;
  }
}

void read_dense(const JsonField& file, Architecture& config, int usual_head_size) {
  read_attention(file, config, usual_head_size, {});
  read_mixers(file, config, "full_attention", Mixer::attention, 1);
}

void read_llama(const JsonField& file, Architecture& config) {
  read_dense(file, config, 0);
}

void read_qwen3(const JsonField& file, Architecture& config) {
  read_dense(file, config, 128);
  config.attention.head_norms = true;
}

void read_qwen3_moe(const JsonField& file, Architecture& config) {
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

void read_qwen3_5(const JsonField& file, Architecture& config) {
  read_attention(file, config, 256, {.rotated_share = 0.25});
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

  read_router(file, file["num_experts"], config);
  config.experts.width = file["moe_intermediate_size"].int32(1, max_width);
  config.experts.shared_width = file["shared_expert_intermediate_size"].int32_or(512, 1, max_width);
  config.experts.gated_shared = true;
}

void read_grouped_router(const JsonField& file, Architecture& config, int usual_groups,
                         int usual_kept) {
  if (file["scoring_func"].string_or("sigmoid") != "sigmoid") {
    note_unsupported(config, file["scoring_func"], "is not sigmoid, which is not supported");
  }
  if (file["topk_method"].string_or("noaux_tc") != "noaux_tc") {
    note_unsupported(config, file["topk_method"], "is not noaux_tc, which is not supported");
  }
  if (file["moe_layer_freq"].int32_or(1, 1, max_layers) != 1) {
    note_unsupported(config, file["moe_layer_freq"], "is not 1, which is not supported");
  }
  read_router(file, file["n_routed_experts"], config);
  kernels::Router& router = config.experts.router;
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
  const std::vector<bool> listed =
      read_by_layer<bool>(file["mlp_layer_types"], config, {{"dense", false}, {"sparse", true}});
  for (std::size_t layer = 0; layer < config.layers.size(); ++layer) {
    config.layers[layer] = {Mixer::latent_attention,
                            layer < listed.size() ? listed[layer] : layer >= dense_layers};
  }
}

void read_latent_attention(const JsonField& file, Architecture& config, int query_rank,
                           int plain_size, int value_size) {
  using kernels::max_latent_size;
  LatentConfig& latent = config.latent;
  latent.heads = file["num_attention_heads"].int32(1, max_heads);
  // Only here does null differ from no key.
  const bool has_key = std::ranges::count(file.keys(), "q_lora_rank") > 0;
  latent.query_rank = file["q_lora_rank"].int32_or(has_key ? 0 : query_rank, 1, max_width);
  latent.rank = read_even(file["kv_lora_rank"], 512, max_latent_size);
  latent.rope_size =
      read_even(file["qk_rope_head_dim"], 64, kernels::max_token_width - max_latent_size);
  latent.plain_size = file["qk_nope_head_dim"].int32_or(plain_size, 1, max_latent_size);
  latent.value_size = file["v_head_dim"].int32_or(value_size, 1, max_head_size);
  latent.adjacent_pairs = file["rope_interleave"].boolean_or(true);
  config.draft_layers =
      file["num_nextn_predict_layers"].or_else(file["num_mtp_layers"]).int32_or(1, 0, max_layers);
}

void read_deepseek(const JsonField& file, Architecture& config) {
  read_latent_attention(file, config, 1536, 128, 128);
  read_grouped_router(file, config, 8, 4);
}

void read_glm(const JsonField& file, Architecture& config) {
  read_latent_attention(file, config, 2048, 192, 256);
  read_grouped_router(file, config, 1, 1);
  if (config.latent.query_rank == 0) {
    file["q_lora_rank"].reject("is null, but the indexer needs it");
  }
  // Later models share one layer's choice of tokens with the next ones.
  for (const JsonField& type : file["indexer_types"].items()) {
    if (type.string() != "full") {
      note_unsupported(config, type,
                       fmt::format("'{}' is not supported", printable(type.string())));
    }
  }
  for (const char* key : {"index_topk_pattern", "index_topk_freq"}) {
    if (file[key].present() && file[key].text() != "1") {
      note_unsupported(config, file[key],
                       "is set, but only an indexer in every layer is supported");
    }
  }
  IndexerConfig& indexer = config.indexer;
  indexer.heads = file["index_n_heads"].int32_or(32, 1, max_heads);
  indexer.head_size =
      file["index_head_dim"].int32_or(128, config.latent.rope_size, kernels::max_latent_size);
  indexer.tokens = file["index_topk"].int32_or(2048, 1, max_context);
  indexer.adjacent_pairs = file["indexer_rope_interleave"].boolean_or(true);
}

void read_gpt_oss(const JsonField& file, Architecture& config) {
  constexpr const char* usual_scaling = R"({"rope_type": "yarn", "factor": 32, "truncate": false,
                                            "original_max_position_embeddings": 4096})";
  read_attention(file, config, 64, {.theta = 150000, .scaling = usual_scaling});
  config.attention.sinks = true;
  config.attention.window = file["sliding_window"].int32_or(128, 1, max_context);
  config.attention_bias = file["attention_bias"].boolean_or(true);
  read_mixers(file, config, "sliding_attention", Mixer::sliding_attention, 2);

  read_router(file, file["num_local_experts"].or_else(file["num_experts"]), config);
  config.experts.width = file["intermediate_size"].int32(1, max_width);
  config.experts.interleaved = true;
  config.experts.glu = {
      .limit = static_cast<float>(file["swiglu_limit"].number_or(7, 0, 1e30)),
      .sharpness = static_cast<float>(file["swiglu_alpha"].number_or(1.702, 0, 1e6)),
      .up_offset = 1};
}

constexpr std::array families = {
    Family{"llama", 2048, 1e-6, read_llama},
    Family{"qwen3", 32768, 1e-6, read_qwen3},
    Family{"qwen3_moe", 32768, 1e-6, read_qwen3_moe},
    Family{"qwen3_5_moe", 32768, 1e-6, read_qwen3_5},
    Family{"qwen3_5_moe_text", 32768, 1e-6, read_qwen3_5},
    Family{"deepseek_v3", 4096, 1e-6, read_deepseek},
    Family{"glm_moe_dsa", 202752, 1e-5, read_glm},
    Family{"gpt_oss", 131072, 1e-5, read_gpt_oss},
};

}  // namespace

void note_unsupported(Architecture& config, const JsonField& field, std::string_view problem) {
  if (config.unsupported.empty()) {
    config.unsupported = field.describe(problem);
  }
}

const Family& find_family(const JsonField& model_type) {
  std::vector<std::string> known;
  for (const Family& family : families) {
    if (family.model_type == model_type.string()) {
      return family;
    }
    known.emplace_back(family.model_type);
  }
  model_type.reject(fmt::format("'{}' is not supported; this engine runs: {}",
                                printable(model_type.string()), join(known, ", ")));
}

}  // namespace infersweep::model
