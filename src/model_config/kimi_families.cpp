// Kimi-K3. The earlier Kimi models are among DeepSeek's families.

#include <algorithm>
#include <array>

#include "core/strings.hpp"
#include "model_config/parts.hpp"

namespace infersweep::model {
namespace {

/// Unlike require_setting, this also notes a setting that is missing. Kimi-Linear has the same
/// model_type as Kimi-K3's text model, and differs from it by lacking such settings.
void require_as_in_k3(Architecture& config, const JsonField& field, std::string_view wanted = "") {
  if (!field.present()) {
    note_unsupported(config, field,
                     "is not set, which is not supported; of this family, the engine runs Kimi-K3");
  } else if (!wanted.empty()) {
    require_setting(config, field, wanted);
  }
}

void read_kda(const JsonField& linear, Architecture& config) {
  for (const std::string& key : linear.keys()) {
    if (!is_among(key, {"full_attn_layers", "gate_lower_bound", "head_dim", "kda_layers",
                        "num_heads", "short_conv_kernel_size", "use_full_rank_gate"})) {
      note_unsupported(config, linear[key], "is not supported");
    }
  }
  require_as_in_k3(config, linear["use_full_rank_gate"], "true");
  require_as_in_k3(config, linear["gate_lower_bound"]);
  const int heads = linear["num_heads"].int32(1, max_heads);
  const int size = read_even(linear["head_dim"], 0, kernels::max_delta_head_size);
  constexpr double lowest = kernels::lowest_log_decay_floor;
  config.delta = {heads,
                  heads,
                  size,
                  size,
                  linear["short_conv_kernel_size"].int32(1, kernels::max_conv_width),
                  static_cast<float>(linear["gate_lower_bound"].number_or(lowest, lowest, -1e-6))};

  // Both lists count layers from 1.
  const std::vector<int> recurrent = linear["kda_layers"].integers(1, max_layers);
  const std::vector<int> full = linear["full_attn_layers"].integers(1, max_layers);
  for (int number = 1; LayerKind & layer : config.layers) {
    const bool is_recurrent = std::ranges::count(recurrent, number) > 0;
    if (is_recurrent == (std::ranges::count(full, number) > 0)) {
      linear.reject(fmt::format(
          "must have layer {} in exactly one of kda_layers and full_attn_layers", number));
    }
    layer.mixer = is_recurrent ? Mixer::delta_net : Mixer::latent_attention;
    ++number;
  }
}

void read_latent_experts(Settings& file, Architecture& config) {
  require_setting(config, file["moe_router_activation_func"], "sigmoid");
  require_setting(config, file["topk_method"], "noaux_tc");
  for (const char* key : {"moe_layer_freq", "num_expert_group", "topk_group"}) {
    require_setting(config, file[key], "1");
  }
  file["use_grouped_topk"];  // It changes nothing where there is one group.
  require_as_in_k3(config, file["routed_expert_hidden_size"]);
  require_as_in_k3(config, file["latent_moe_use_norm"], "true");

  ExpertConfig& experts = config.experts;
  kernels::Router& router = experts.router;
  router.experts = file["num_experts"].int32(1, kernels::max_experts);
  router.chosen =
      file["num_experts_per_token"].int32(1, std::min(router.experts, kernels::max_chosen_experts));
  router.scoring = kernels::Scoring::sigmoid;
  router.normalises = file["moe_renormalize"].boolean_or(true) && router.chosen > 1;
  router.scale = static_cast<float>(file["routed_scaling_factor"].number_or(1, 0, 1e6));
  experts.width = file["moe_intermediate_size"].int32(1, max_width);
  experts.shared_width = experts.width * file["num_shared_experts"].int32_or(0, 0, 64);
  experts.latent_size = file["routed_expert_hidden_size"].int32_or(0, 1, max_width);
  const std::size_t dense_layers = file["first_k_dense_replace"].int32_or(0, 0, max_layers);
  for (std::size_t layer = dense_layers; layer < config.layers.size(); ++layer) {
    config.layers[layer].has_experts = true;
  }
}

void read_kimi_k3(Settings& file, Architecture& config) {
  require_setting(config, file["model_type"], "kimi_linear");
  require_as_in_k3(config, file["hidden_act"], "situ");
  require_as_in_k3(config, file["activation_situ_linear_beta"]);
  config.glu = {
      .gate_cap = static_cast<float>(file["activation_situ_beta"].number_or(1, 1e-3, 1e3)),
      .up_cap = static_cast<float>(file["activation_situ_linear_beta"].number_or(1, 1e-3, 1e3))};
  for (const char* key : {"attention_bias", "mlp_bias"}) {
    require_setting(config, file[key], "false");
  }

  read_latent_attention(file, config, 0, 128, 128);
  require_as_in_k3(config, file["mla_use_nope"], "true");
  config.latent.rotates = false;
  config.latent.gated = file["mla_use_output_gate"].boolean_or(false);
  config.draft_layers = 0;
  read_kda(file["linear_attn_config"], config);
  read_latent_experts(file, config);

  const JsonField block_layers = file["attn_res_block_size"];
  require_as_in_k3(config, block_layers);
  config.residual_block_layers = block_layers.int32_or(0, 1, max_layers);
  if (config.residual_blocks_after(config.layers.size()) > kernels::max_residual_blocks) {
    note_unsupported(
        config, block_layers,
        fmt::format("makes over {} blocks, which is not supported", kernels::max_residual_blocks));
  }
}

}  // namespace

std::span<const Family> kimi_families() {
  static constexpr std::array families = {
      Family{"kimi_k3", 4096, 1e-6, read_kimi_k3, "situ"},
      Family{"kimi_linear", 4096, 1e-6, read_kimi_k3, "situ"},
  };
  return families;
}

}  // namespace infersweep::model
