#include "fit/model_shape.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::fit {
namespace {

constexpr int max_size = 1 << 24;
constexpr int max_layers = 4096;

constexpr std::array families = {"llama",       "qwen3",       "qwen3_moe", "qwen3_5_moe",
                                 "deepseek_v3", "glm_moe_dsa", "gpt_oss"};

enum class Mixer { full, windowed, linear };

class ShapeReader {
 public:
  explicit ShapeReader(const JsonField& config)
      : family_(config["model_type"].string()),
        config_(config["text_config"].or_else(config)),
        tied_(config_["tie_word_embeddings"]
                  .or_else(config["tie_word_embeddings"])
                  .boolean_or(false)),
        hidden_(size("hidden_size")) {
    if (std::ranges::find(families, family_) == families.end()) {
      config["model_type"].reject(
          fmt::format("is '{}', no family that we know", printable(family_)));
    }
  }

  ModelShape read() {
    shape_.query_heads = config_["num_attention_heads"].int32(1, max_size);
    shape_.head_parameters = size("vocab_size") * hidden_;
    shape_.embedding_parameters = shape_.head_parameters * (tied_ ? 1 : 2);
    shape_.parameters = shape_.embedding_parameters;
    const int layers = config_["num_hidden_layers"].int32(1, max_layers);
    std::set<std::pair<Mixer, bool>> kinds;
    for (int layer = 0; layer < layers; ++layer) {
      const Mixer mixer = mixer_of(layer);
      if (kinds.emplace(mixer, is_dense(layer)).second) {
        shape_.layers_with_every_kind = layer + 1;
      }
      if (mixer == Mixer::linear) {
        add_delta_rule();
      } else if (config_["kv_lora_rank"].present()) {
        add_latent_attention();
      } else {
        add_attention(mixer);
      }
      add_feed_forward(layer);
    }
    return shape_;
  }

 private:
  [[nodiscard]] double size(const char* key) const { return config_[key].int32(1, max_size); }

  [[nodiscard]] double size_or(const char* key, double fallback) const {
    return config_[key].number_or(fallback, 0, max_size);
  }

  [[nodiscard]] Mixer mixer_of(int layer) const {
    if (const JsonField types = config_["layer_types"]; layer < static_cast<int>(types.size())) {
      const std::string type = types.at(layer).string();
      if (type == "linear_attention") {
        return Mixer::linear;
      }
      return type == "sliding_attention" ? Mixer::windowed : Mixer::full;
    }
    if (family_ == "gpt_oss") {
      return layer % 2 == 0 ? Mixer::windowed : Mixer::full;
    }
    const int usual_interval = family_ == "qwen3_5_moe" ? 4 : 1;
    const int interval = config_["full_attention_interval"].int32_or(usual_interval, 1, max_layers);
    return (layer + 1) % interval == 0 ? Mixer::full : Mixer::linear;
  }

  [[nodiscard]] bool is_like_deepseek() const {
    return is_among(family_, {"deepseek_v3", "glm_moe_dsa"});
  }

  [[nodiscard]] double experts() const {
    return size_or("num_experts", size_or("n_routed_experts", size_or("num_local_experts", 0)));
  }

  [[nodiscard]] bool is_dense(int layer) const {
    if (const JsonField types = config_["mlp_layer_types"];
        layer < static_cast<int>(types.size())) {
      return types.at(layer).string() == "dense";
    }
    const std::vector<int> listed = config_["mlp_only_layers"].integers(0, max_layers);
    const int sparse_step = config_["decoder_sparse_step"].int32_or(1, 1, max_layers);
    return experts() == 0 || layer < size_or("first_k_dense_replace", is_like_deepseek() ? 3 : 0) ||
           std::ranges::count(listed, layer) > 0 || (layer + 1) % sparse_step != 0;
  }

  /// What transformers takes where a config has no head_dim.
  [[nodiscard]] double usual_head_size() const {
    const std::map<std::string, double> sizes = {
        {"qwen3", 128}, {"qwen3_5_moe", 256}, {"gpt_oss", 64}};
    return sizes.contains(family_) ? sizes.at(family_) : hidden_ / shape_.query_heads;
  }

  void add_attention(Mixer mixer) {
    shape_.kv_heads = config_["num_key_value_heads"].int32_or(shape_.query_heads, 1, max_size);
    const double head = size_or("head_dim", usual_head_size());
    const double cached = 2 * head * shape_.kv_heads;
    // The query and output projections, and in one family a gate as large.
    const double wide_projections = family_ == "qwen3_5_moe" ? 3 : 2;
    shape_.parameters += hidden_ * (wide_projections * head * shape_.query_heads + cached);
    if (mixer == Mixer::windowed) {
      shape_.window = size("sliding_window");
      shape_.cached_per_windowed_token += cached;
    } else {
      shape_.cached_per_token += cached;
    }
  }

  void add_latent_attention() {
    const double heads = shape_.query_heads;
    const double query_rank =
        size_or("q_lora_rank", 0);  // 0: queries come straight from the input.
    const double rank = size("kv_lora_rank");
    const double plain = size("qk_nope_head_dim");
    const double rotated = size("qk_rope_head_dim");
    const double value = size("v_head_dim");
    shape_.kv_heads = 1;
    const double queries = heads * (plain + rotated);
    shape_.parameters += query_rank > 0 ? query_rank * (hidden_ + queries) : hidden_ * queries;
    shape_.parameters +=
        hidden_ * (rank + rotated) + heads * (rank * (plain + value) + value * hidden_);
    shape_.cached_per_token += rank + rotated;

    const double index_heads = size_or("index_n_heads", 0);
    const double index_key = size_or("index_head_dim", 0);
    shape_.parameters += query_rank * index_heads * index_key + hidden_ * (index_key + index_heads);
    shape_.cached_per_token += index_key;
    shape_.indexed_per_token += index_key;
    shape_.attended_tokens = size_or("index_topk", 0);
  }

  void add_delta_rule() {
    const double key = size("linear_key_head_dim");
    const double value_heads = size("linear_num_value_heads");
    const double keys = size("linear_num_key_heads") * key;
    const double values = value_heads * size("linear_value_head_dim");
    // Queries and keys; values, their gate and the output; two scalars for each head.
    shape_.parameters += hidden_ * (2 * keys + 3 * values + 2 * value_heads);
    shape_.state_bytes += key * values * sizeof(float);
  }

  void add_feed_forward(int layer) {
    if (is_dense(layer)) {
      shape_.parameters += 3 * hidden_ * size("intermediate_size");
      return;
    }
    const double width = size_or("moe_intermediate_size", size_or("intermediate_size", 0));
    const double shared_experts = size_or("n_shared_experts", is_like_deepseek() ? 1 : 0);
    const double shared = size_or("shared_expert_intermediate_size", shared_experts * width);
    const double routed = experts();
    shape_.parameters += hidden_ * (3 * (routed * width + shared) + routed);
    shape_.routed_parameters += 3 * hidden_ * routed * width;
    shape_.routed_share = std::min(1.0, size_or("num_experts_per_tok", 1) / routed);
  }

  std::string family_;
  JsonField config_;
  bool tied_;
  double hidden_;
  ModelShape shape_;
};

}  // namespace

double ModelShape::cached_values(double tokens) const {
  return cached_per_token * tokens + cached_per_windowed_token * std::min(tokens, window);
}

double ModelShape::values_read_at(double tokens) const {
  const double passed_over = attended_tokens > 0 ? std::max(0.0, tokens - attended_tokens) : 0;
  return cached_values(tokens) - passed_over * (cached_per_token - indexed_per_token);
}

double ModelShape::layer_parameters_used_by(double batch) const {
  return parameters - embedding_parameters - routed_parameters * std::pow(1 - routed_share, batch);
}

ModelShape read_model_shape(const JsonField& config) {
  return ShapeReader(config).read();
}

}  // namespace infersweep::fit
