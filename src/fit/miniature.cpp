#include "fit/miniature.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "fit/model_shape.hpp"
#include "job/rehearsal.hpp"
#include "platform/files.hpp"

namespace infersweep::fit {
namespace {

using Sizes = std::initializer_list<std::pair<const char*, int>>;

constexpr int query_heads = 4;
constexpr int head_size = 32;
constexpr int rotated_size = 16;

/// So that prompts run past a sliding window and past an indexer's choice.
constexpr int attended_tokens = shortest_rehearsed_prompt / 2;

/// A key that is absent, null or 0 switches its feature off, and stays so.
void replace_sizes(Json& config, Sizes sizes) {
  for (const auto& [key, size] : sizes) {
    if (config.contains(key) && config[key].is_number() && config[key] != 0) {
      config[key] = size;
    }
  }
}

void cap_counts(Json& config, Sizes limits) {
  for (const auto& [key, limit] : limits) {
    if (config.contains(key) && config[key].is_number() && config[key] > limit) {
      config[key] = limit;
    }
  }
}

void keep_first_layers(Json& config, int layers) {
  config["num_hidden_layers"] = layers;
  for (const auto& [key, value] : config.items()) {
    if (key.ends_with("_types") && value.is_array() && std::ssize(value) > layers) {
      value.erase(value.begin() + layers, value.end());
    }
  }
}

void shrink_attention(Json& config, const ModelShape& shape) {
  const bool is_latent = config.contains("kv_lora_rank");
  const bool shares_keys = !is_latent && shape.kv_heads < shape.query_heads;
  config["num_attention_heads"] = query_heads;
  config["num_key_value_heads"] = shares_keys ? query_heads / 2 : query_heads;
  config["head_dim"] = is_latent ? rotated_size : head_size;
  replace_sizes(config, {{"sliding_window", attended_tokens},
                         {"q_lora_rank", 64},
                         {"kv_lora_rank", 64},
                         {"qk_nope_head_dim", head_size},
                         {"qk_rope_head_dim", rotated_size},
                         {"qk_head_dim", head_size + rotated_size},
                         {"v_head_dim", head_size},
                         {"index_n_heads", 2},
                         {"index_head_dim", head_size},
                         {"index_topk", attended_tokens},
                         {"linear_num_key_heads", 2},
                         {"linear_num_value_heads", 4},
                         {"linear_key_head_dim", head_size},
                         {"linear_value_head_dim", head_size}});
}

/// DeepSeek-V4's indexer counts entries of four tokens, and its kernels need heads of 64.
void shrink_compressed_attention(Json& config) {
  config.update(
      {{"num_key_value_heads", 1},
       {"head_dim", 2 * head_size},
       {"o_groups", 2},
       {"o_lora_rank", 64},
       {"q_lora_rank", 64},
       {"index_topk", attended_tokens / 4},
       {"compress_rates",
        {{"compressed_sparse_attention", 4}, {"heavily_compressed_attention", attended_tokens}}}});
}

/// No block can be as short as a rehearsal's prompts, so MiniMax-M3 sees only a row's own.
void shrink_block_indexer(Json& config) {
  config["index_n_heads"] = config["num_key_value_heads"];
  config.update({{"index_head_dim", head_size},
                 {"index_block_size", 64},
                 {"index_topk_blocks", 1},
                 {"index_local_blocks", 1}});
  config.erase("rotary_dim");
  if (config.contains("sparse_attention_config")) {
    for (const char* key : {"sparse_num_index_heads", "sparse_index_dim", "sparse_block_size",
                            "sparse_topk_blocks", "sparse_local_block"}) {
      config["sparse_attention_config"].erase(key);
    }
  }
}

/// The second block of attention residuals then starts within the few layers that are kept.
void shrink_kda(Json& config) {
  config["linear_attn_config"].update({{"num_heads", query_heads}, {"head_dim", head_size}});
  cap_counts(config, {{"attn_res_block_size", 2}});
}

/// LongRoPE has a factor for each pair of rotated features.
void shrink_rope_factors(Json& config) {
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    if (!config.contains(key) || !config[key].contains("short_factor")) {
      continue;
    }
    const double share =
        config[key].value("partial_rotary_factor", config.value("partial_rotary_factor", 1.0));
    const std::vector<double> ones(static_cast<std::size_t>(head_size * share / 2), 1);
    config[key].update({{"short_factor", ones}, {"long_factor", ones}});
  }
}

void shrink_feed_forward(Json& config) {
  constexpr int experts = 16;
  replace_sizes(config, {{"intermediate_size", 128},
                         {"dense_intermediate_size", 128},
                         {"moe_intermediate_size", 64},
                         {"shared_intermediate_size", 64},
                         {"shared_expert_intermediate_size", 64},
                         {"routed_expert_hidden_size", 64},
                         {"num_experts", experts},
                         {"n_routed_experts", experts},
                         {"num_local_experts", experts}});
  cap_counts(config, {{"num_experts_per_tok", 4},
                      {"num_experts_per_token", 4},
                      {"experts_per_token", 4},
                      {"n_group", 4},
                      {"topk_group", 2}});
}

/// Token ids would lie outside the small vocabulary.
void drop_unused(Json& config) {
  for (const char* key :
       {"bos_token_id", "eos_token_id", "pad_token_id", "vision_config", "auto_map"}) {
    config.erase(key);
  }
}

Json shrunk(Json whole, const ModelShape& shape) {
  drop_unused(whole);
  const bool is_nested = whole.contains("text_config") && whole["text_config"].is_object();
  Json& config = is_nested ? whole["text_config"] : whole;
  drop_unused(config);
  const int layers = config["num_hidden_layers"];
  keep_first_layers(config, std::min(layers, std::max(shape.layers_with_every_kind, 2)));
  config["hidden_size"] = query_heads * head_size;
  config["vocab_size"] = 1024;
  shrink_attention(config, shape);
  const std::string family = whole["model_type"];
  if (family == "deepseek_v4") {
    shrink_compressed_attention(config);
  } else if (family.starts_with("minimax_m3")) {
    shrink_block_indexer(config);
  } else if (is_among(family, {"kimi_k3", "kimi_linear"})) {
    shrink_kda(config);
  }
  shrink_rope_factors(config);
  shrink_feed_forward(config);
  return whole;
}

std::string engine_precision(const std::string& precision) {
  if (is_among(precision, {"nvfp4", "mxfp4"})) {
    return "fp4";
  }
  if (!is_among(precision, {"bf16", "int8", "fp8", "fp4", "int4"})) {
    fail("the built-in engine has no precision '{}'", printable(precision));
  }
  return precision;
}

/// By the entry's words, or else the one that its GPU multiplies in.
std::string fp4_format_of(const Setup& setup) {
  for (const std::string& name : {to_lower(setup.precision), short_name_of(setup.model)}) {
    for (const char* format : {"nvfp4", "mxfp4"}) {
      if (contains(name, format)) {
        return format;
      }
    }
  }
  return to_lower(hardware_of(setup.runner)).starts_with("mi") ? "mxfp4" : "nvfp4";
}

/// Moonshot quantises only the routed experts.
Json kimi_experts_in(const std::string& precision) {
  const bool is_integer = precision == "int4";
  const Json weights = {{"type", is_integer ? "int" : "float"},
                        {"num_bits", 4},
                        {"strategy", "group"},
                        {"group_size", 32}};
  return {{"quant_method", "compressed-tensors"},
          {"format", is_integer ? "pack-quantized" : "mxfp4-pack-quantized"},
          {"config_groups",
           {{"experts", {{"targets", {R"(re:.*\.experts\.)"}}, {"weights", weights}}}}}};
}

/// The catalogue has no formats, so these are those of the families' published checkpoints.
void add_usual_quantization(Json& config, const std::string& precision) {
  const std::string family = config["model_type"];
  const Json fp8_blocks = {{"quant_method", "fp8"}, {"weight_block_size", {128, 128}}};
  const bool has_blocks =
      std::ranges::any_of(std::array{"qwen3", "deepseek", "glm", "kimi"},
                          [&](const char* maker) { return family.starts_with(maker); });
  if (precision == "fp4" && family == "gpt_oss") {
    config["quantization_config"] = {{"quant_method", "mxfp4"}};
  } else if (precision == "fp4" && family == "deepseek_v4") {
    config.update({{"quantization_config", fp8_blocks}, {"expert_dtype", "fp4"}});
  } else if ((precision == "int4" && family == "kimi_k2") ||
             (precision == "fp4" && family == "kimi_k3")) {
    config["quantization_config"] = kimi_experts_in(precision);
  } else if (precision == "fp8" && family.starts_with("minimax_m3")) {
    config["quantization_config"] = {{"quant_method", "mxfp8"}};
  } else if (precision == "fp8" && has_blocks) {
    config["quantization_config"] = fp8_blocks;
  }
}

}  // namespace

Miniature miniature_of(const OriginalModel& model, const Setup& setup) {
  Miniature miniature{.shape = model.name,
                      .precision = engine_precision(to_lower(setup.precision))};
  const fs::path file = model.folder / "config.json";
  const std::string text = read_json_text(file);
  const ModelShape shape = read_model_shape(JsonField::parse(text, file.string()));
  Json config = shrunk(parse_in_order(text, file.string()), shape);

  constexpr const char* modelopt_file = "hf_quant_config.json";
  if (!model.is_checkpoint) {
    add_usual_quantization(config, miniature.precision);
  } else if (is_file(model.folder / modelopt_file)) {
    miniature.files[modelopt_file] = JsonField::load(model.folder / modelopt_file).text() + "\n";
  }
  const bool names_formats = config.contains("quantization_config") || !miniature.files.empty();
  if (miniature.precision == "fp4" && !names_formats) {
    miniature.fp4_format = fp4_format_of(setup);
  }
  miniature.files["config.json"] = to_text(config) + "\n";
  return miniature;
}

}  // namespace infersweep::fit
