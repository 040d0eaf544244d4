#include "model/config.hpp"

#include <array>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "text/tokenizer.hpp"

namespace infersweep::model {
namespace {

// Far above any real model, and low enough that no size computed from them overflows.
constexpr int max_layers = 1024;
constexpr int max_width = 1 << 20;
constexpr int max_heads = 1024;
constexpr int max_head_size = 1024;
constexpr int max_context = 1 << 24;

/// What tells one family from another. The defaults are those of transformers.
struct Family {
  std::string_view model_type;
  bool head_norms;
  int default_head_size;  ///< 0 means hidden size / heads.
  int default_context;
};

constexpr std::array families = {
    Family{"llama", false, 0, 2048},
    Family{"qwen3", true, 128, 32768},
};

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

void refuse_unimplemented(const JsonField& file) {
  if (file["quantization_config"].present()) {
    file["quantization_config"].reject(
        "is set, but quantised checkpoints are not supported; use the BF16 model, with "
        "--precision int8 if wanted");
  }
  const std::string activation = file["hidden_act"].string_or("silu");
  if (activation != "silu" && activation != "swish") {
    file["hidden_act"].reject(fmt::format("'{}' is not supported", printable(activation)));
  }
  for (const char* flag : {"use_sliding_window", "rope_interleaved"}) {
    if (file[flag].boolean_or(false)) {
      file[flag].reject("is true, which is not supported");
    }
  }
  for (const JsonField& type : file["layer_types"].items()) {
    if (type.string() != "full_attention") {
      type.reject(fmt::format("'{}' is not supported", printable(type.string())));
    }
  }
}

kernels::HeadLayout read_heads(const JsonField& file, const Family& family, int hidden_size) {
  kernels::HeadLayout heads;
  heads.query_heads = file["num_attention_heads"].int32(1, max_heads);
  heads.kv_heads = file["num_key_value_heads"].int32_or(heads.query_heads, 1, max_heads);
  if (heads.query_heads % heads.kv_heads != 0) {
    file["num_key_value_heads"].reject(fmt::format("({}) must divide num_attention_heads ({})",
                                                   heads.kv_heads, heads.query_heads));
  }
  const int usual_size =
      family.default_head_size != 0 ? family.default_head_size : hidden_size / heads.query_heads;
  heads.head_size = file["head_dim"].int32_or(usual_size, 1, max_head_size);
  if (heads.head_size % 2 != 0 || heads.head_size < 2 || heads.head_size > max_head_size) {
    file["head_dim"].reject(
        fmt::format("({}) must be even, and from 2 to {}", heads.head_size, max_head_size));
  }
  return heads;
}

}  // namespace

Config read_config(const JsonField& file) {
  const Family& family = find_family(file["model_type"]);
  refuse_unimplemented(file);

  Config config;
  config.model_type = family.model_type;
  config.layers = file["num_hidden_layers"].int32(1, max_layers);
  config.hidden_size = file["hidden_size"].int32(1, max_width);
  config.ffn_size = file["intermediate_size"].int32(1, max_width);
  config.vocabulary = file["vocab_size"].int32(1, text::max_vocabulary);
  config.heads = read_heads(file, family, config.hidden_size);
  config.norm_epsilon = static_cast<float>(file["rms_norm_eps"].number_or(1e-6, 0, 1));
  config.head_norms = family.head_norms;
  config.attention_bias = file["attention_bias"].boolean_or(false);
  config.ffn_bias = file["mlp_bias"].boolean_or(false);
  config.tied_embedding = file["tie_word_embeddings"].boolean_or(false);
  config.eos_tokens = read_eos_tokens(file);

  const int positions =
      file["max_position_embeddings"].int32_or(family.default_context, 1, max_context);
  config.rope = read_rope(file, config.heads.head_size, positions);
  config.trained_context = static_cast<int>(std::min<double>(config.rope.context, max_context));
  return config;
}

std::vector<std::int32_t> read_eos_tokens(const JsonField& file) {
  const JsonField field = file["eos_token_id"];
  if (field.is_array() || !field.present()) {
    return field.integers(0, text::max_vocabulary);
  }
  return {field.int32(-1, text::max_vocabulary)};  // Some configs write -1 for "none".
}

}  // namespace infersweep::model
