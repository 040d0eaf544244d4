#include "model/config.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "model/families.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::model {
namespace {

/// A multimodal model keeps its text model's settings apart, but not always all of them.
JsonField text_setting(const JsonField& file, const char* key) {
  return file["text_config"][key].or_else(file[key]);
}

void drop_unused_parts(Config& config) {
  if (std::ranges::count(config.layers, Mixer::delta_net, &LayerKind::mixer) == 0) {
    config.delta = {};
  }
  if (std::ranges::none_of(config.layers, &LayerKind::has_experts)) {
    config.experts = {};
  }
}

Config read_shape(const JsonField& whole) {
  const Family& family = find_family(whole["model_type"]);
  const JsonField file = whole["text_config"].or_else(whole);
  const std::string activation = file["hidden_act"].string_or("silu");
  if (activation != "silu" && activation != "swish") {
    file["hidden_act"].reject(fmt::format("'{}' is not supported", printable(activation)));
  }

  Config config;
  config.model_type = family.model_type;
  config.is_multimodal = whole["text_config"].present();
  config.layers.resize(file["num_hidden_layers"].int32(1, max_layers));
  config.hidden_size = file["hidden_size"].int32(1, max_width);
  config.vocabulary = file["vocab_size"].int32(1, text::max_vocabulary);
  config.norm_epsilon =
      static_cast<float>(file["rms_norm_eps"].number_or(family.default_epsilon, 0, 1));
  config.attention_bias = file["attention_bias"].boolean_or(false);
  config.ffn_bias = file["mlp_bias"].boolean_or(false);
  config.tied_embedding =
      whole["tie_word_embeddings"].or_else(file["tie_word_embeddings"]).boolean_or(false);
  config.eos_tokens = read_eos_tokens(file);
  if (config.is_multimodal) {
    std::ranges::copy(read_eos_tokens(whole), std::back_inserter(config.eos_tokens));
  }
  config.trained_context =
      file["max_position_embeddings"].int32_or(family.default_context, 1, max_context);

  family.read(file, config);
  config.trained_context = static_cast<int>(std::min<double>(config.rope.context, max_context));
  if (!std::ranges::all_of(config.layers, &LayerKind::has_experts)) {
    config.ffn_size = file["intermediate_size"].int32(1, max_width);
  }
  drop_unused_parts(config);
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

std::vector<std::int32_t> read_eos_tokens(const JsonField& file) {
  const JsonField field = file["eos_token_id"];
  if (field.is_array() || !field.present()) {
    return field.integers(0, text::max_vocabulary);
  }
  return {field.int32(-1, text::max_vocabulary)};  // Some configs write -1 for "none".
}

}  // namespace infersweep::model
