#include "model_config/architecture.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "model_config/families.hpp"
#include "model_config/parts.hpp"
#include "model_config/unread_settings.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::model {
namespace {

void drop_unused_parts(Architecture& config) {
  if (std::ranges::count(config.layers, Mixer::delta_net, &LayerKind::mixer) == 0) {
    config.delta = {};
  }
  if (std::ranges::none_of(config.layers, &LayerKind::has_experts)) {
    config.experts = {};
  }
  if (std::ranges::none_of(config.layers, &LayerKind::has_indexer)) {
    config.indexer = {};
    config.attention.blocks = {};
  }
}

void read_activation(const JsonField& field, const Family& family, Architecture& config) {
  const std::string activation = field.string_or(family.activation);
  if (activation == "gelu_pytorch_tanh" && activation == family.activation) {
    config.glu = kernels::gelu_tanh;
  } else if (!is_among(activation, {"silu", "swish", family.activation})) {
    note_unsupported(config, field, fmt::format("'{}' is not supported", printable(activation)));
  }
}

/// A classifier or a reward model has its family's model_type, but no head that predicts tokens.
void note_other_task(const JsonField& classes, Architecture& config) {
  for (const std::string& name : classes.plain_items()) {
    if (contains(name, "For") && !contains(name, "ForCausalLM") &&
        !contains(name, "ForConditionalGeneration")) {
      note_unsupported(config, classes,
                       fmt::format("names {}, which does not generate text", printable(name)));
    }
  }
}

}  // namespace

int Architecture::recent_tokens() const {
  int tokens = compressed.window;
  for (const LayerKind& layer : layers) {
    // An indexer's runs overlap, so an entry is made from two.
    const int pooled = layer.compression * (layer.has_indexer ? 2 : 1);
    tokens = std::max(tokens, layer.mixer == Mixer::sliding_attention ? attention.window : pooled);
  }
  return tokens;
}

int Architecture::residual_blocks_after(std::size_t count) const {
  return residual_block_layers > 0 ? divide_up(static_cast<int>(count), residual_block_layers) : 0;
}

JsonField text_config_of(const JsonField& file) {
  return file["text_config"].or_else(file);
}

Architecture read_architecture(const JsonField& file) {
  const Family& family = find_family(file["model_type"]);
  Settings text(text_config_of(file));

  Architecture config;
  read_activation(text["hidden_activation"].or_else(text["hidden_act"]), family, config);
  note_other_task(file["architectures"], config);
  config.model_type = family.model_type;
  config.is_multimodal = file["text_config"].present();
  config.layers.resize(text["num_hidden_layers"].int32(1, max_layers));
  config.hidden_size = text["hidden_size"].int32(1, max_width);
  config.vocabulary =
      read_size(text["vocab_size"], family.default_vocabulary, text::max_vocabulary);
  config.norm_epsilon =
      static_cast<float>(text["rms_norm_eps"].number_or(family.default_epsilon, 0, 1));
  config.attention_bias = config.output_bias = text["attention_bias"].boolean_or(false);
  config.ffn_bias = text["mlp_bias"].boolean_or(false);
  config.tied_embedding = file["tie_word_embeddings"]
                              .or_else(text["tie_word_embeddings"])
                              .boolean_or(family.ties_embedding);
  config.eos_tokens = read_eos_tokens(text.object());
  if (config.is_multimodal) {
    std::ranges::copy(read_eos_tokens(file), std::back_inserter(config.eos_tokens));
  }
  config.trained_context =
      text["max_position_embeddings"].int32_or(family.default_context, 1, max_context);

  family.read(text, config);
  note_unread_settings(text, config);
  if (config.ffn_size == 0 && !std::ranges::all_of(config.layers, &LayerKind::has_experts)) {
    config.ffn_size = text["intermediate_size"].int32(1, max_width);
  }
  drop_unused_parts(config);
  return config;
}

std::string plain_format_of(const JsonField& file) {
  const JsonField text = text_config_of(file);
  if (file["quantization_config"].or_else(text["quantization_config"]).present()) {
    return "";
  }
  const JsonField type = text["dtype"].or_else(text["torch_dtype"]).or_else(file["torch_dtype"]);
  const std::string name = type.is_string() ? type.string() : "";
  return name.empty() ? "unquantised"
                      : replace_all(replace_all(name, "bfloat", "bf"), "float", "fp");
}

std::vector<std::int32_t> read_eos_tokens(const JsonField& file) {
  const JsonField field = file["eos_token_id"];
  if (field.is_array() || !field.present()) {
    return field.integers(0, text::max_vocabulary);
  }
  return {field.int32(-1, text::max_vocabulary)};  // Some configs write -1 for "none".
}

}  // namespace infersweep::model
