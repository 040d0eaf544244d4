#include "model/config.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "model_config/families.hpp"

namespace infersweep::model {
namespace {

/// A multimodal model keeps its text model's settings apart, but not always all of them.
JsonField text_setting(const JsonField& file, const char* key) {
  return file["text_config"][key].or_else(file[key]);
}

void read_ropes(const JsonField& text, int head_size, Config& config) {
  constexpr int max_compressed_rope_size = 256;
  if (!config.latent.rotates) {
    // A frequency of zero turns nothing, so the kernels need no variant without a rotation.
    config.rope = {.frequencies = std::vector<float>(head_size / 2),
                   .context = static_cast<double>(config.trained_context)};
    return;
  }
  config.rope = read_rope(text, head_size, config.trained_context, config.rope_defaults);
  const int size = config.rope.size();
  if (config.window_rope_defaults) {
    config.window_rope =
        read_rope(text, head_size, config.trained_context, *config.window_rope_defaults);
    if (config.window_rope->size() != size) {
      text["rope_parameters"].reject("rotates unequal shares of a head, which is not supported");
    }
  }
  if ((config.indexer.heads > 0 && size > config.indexer.head_size) ||
      (config.compressed.heads > 0 && size > max_compressed_rope_size)) {
    text["partial_rotary_factor"].reject(
        fmt::format("rotates {} features, which is too many for the indexer or the kernels", size));
  }
}

void read_quantization(const JsonField& file, const JsonField& settings, Config& config) {
  if (!settings.present()) {
    return;
  }
  const JsonField expert_type = settings["expert_dtype"].or_else(file["expert_dtype"]);
  config.quantization =
      weights::Quantization(settings, {.is_deepseek_v4 = config.compressed.heads > 0,
                                       .has_fp4_experts = expert_type.plain() == "fp4",
                                       .has_latent_experts = config.experts.latent_size > 0});
  // compressed-tensors stores the scales of integers in the model's own type.
  const JsonField type = text_setting(file, "dtype").or_else(text_setting(file, "torch_dtype"));
  if (config.quantization.has(kernels::WeightFormat::int4) &&
      type.string_or("bfloat16") != "bfloat16") {
    type.reject("is not bfloat16, which is not supported for the scales of INT4 weights");
  }
  if (!is_among(expert_type.string_or("fp8"), {"fp4", "fp8"})) {
    expert_type.reject("is neither fp4 nor fp8, which is not supported");
  }
}

Config read_shape(const JsonField& file) {
  Config config{read_architecture(file)};
  if (!config.unsupported.empty()) {
    throw Error(config.unsupported);
  }
  const bool is_latent = config.latent.heads > 0;
  const int head_size = std::max(
      {config.latent.rope_size, config.attention.heads.head_size, config.compressed.head_size});
  read_ropes(text_config_of(file), head_size, config);
  config.trained_context = static_cast<int>(std::min<double>(config.rope.context, max_context));
  const double divisor =
      config.attention.score_divisor > 0 ? config.attention.score_divisor : head_size;
  config.score_scale =
      is_latent ? config.rope.score_gain / std::sqrt(static_cast<float>(config.latent.query_size()))
                : 1 / std::sqrt(static_cast<float>(divisor));
  // The models were trained with this factor in bf16.
  config.embedding_scale = to_float(kernels::to_bf16(config.embedding_scale));
  return config;
}

}  // namespace

int Config::mixed_width() const {
  return std::max({attention.query_width(), latent.heads * latent.value_size,
                   compressed.groups * compressed.group_rank, delta.value_width()});
}

Config read_config(const JsonField& file) {
  Config config = read_shape(file);
  read_quantization(file, text_setting(file, "quantization_config"), config);
  return config;
}

Config load_config(text::ModelSource& source) {
  const JsonField file = JsonField::load(source.require("config.json"));
  Config config = read_shape(file);
  JsonField settings = text_setting(file, "quantization_config");
  // ModelOpt's own file is complete, where its entry in the config may only name the method.
  if (settings["quant_method"].string_or("modelopt").starts_with("modelopt")) {
    if (const auto path = source.find("hf_quant_config.json")) {
      const JsonField own = JsonField::load(*path);
      settings = own["quantization"].or_else(own);
    }
  }
  read_quantization(file, settings, config);
  return config;
}

void add_draft_head(Config& config) {
  if (config.draft_layers == 0) {
    fail(
        "this {} model has no MTP layer that the engine can run; --speculative-method draft_model "
        "needs none",
        config.model_type);
  }
  const bool is_latent = config.latent.heads > 0;
  if (is_latent && config.experts.router.experts == 0) {
    fail("this {} model has no experts, which its MTP layer would need", config.model_type);
  }
  config.layers.push_back({.mixer = is_latent ? Mixer::latent_attention : Mixer::attention,
                           .has_experts = config.experts.router.experts > 0,
                           .has_indexer = config.indexer.heads > 0});
  config.has_draft_head = true;
}

}  // namespace infersweep::model
