#include "model/config.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "model_config/families.hpp"

namespace infersweep::model {
namespace {

/// A multimodal model keeps its text model's settings apart, but not always all of them.
JsonField text_setting(const JsonField& file, const char* key) {
  return file["text_config"][key].or_else(file[key]);
}

Config read_shape(const JsonField& file) {
  Config config{read_architecture(file)};
  if (!config.unsupported.empty()) {
    throw Error(config.unsupported);
  }
  const bool is_latent = config.latent.heads > 0;
  const int head_size = is_latent ? config.latent.rope_size : config.attention.heads.head_size;
  config.rope =
      read_rope(text_config_of(file), head_size, config.trained_context, config.rope_defaults);
  config.trained_context = static_cast<int>(std::min<double>(config.rope.context, max_context));
  config.score_scale =
      is_latent ? config.rope.score_gain / std::sqrt(static_cast<float>(config.latent.query_size()))
                : 1 / std::sqrt(static_cast<float>(head_size));
  return config;
}

}  // namespace

int Config::mixed_width() const {
  return std::max({attention.query_width(), latent.heads * latent.value_size, delta.value_width()});
}

Config read_config(const JsonField& file) {
  Config config = read_shape(file);
  if (const JsonField settings = text_setting(file, "quantization_config"); settings.present()) {
    config.quantization = weights::Quantization(settings);
  }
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
  if (settings.present()) {
    config.quantization = weights::Quantization(settings);
  }
  return config;
}

void add_draft_head(Config& config) {
  if (config.draft_layers == 0 || config.experts.router.experts == 0) {
    fail("this {} model has no MTP layer; --speculative-method draft_model needs none",
         config.model_type);
  }
  config.layers.push_back(
      {config.latent.heads > 0 ? Mixer::latent_attention : Mixer::attention, /*has_experts=*/true});
  config.has_draft_head = true;
}

}  // namespace infersweep::model
