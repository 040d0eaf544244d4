#include "model/tensor_table.hpp"

#include <functional>
#include <numeric>

#include <fmt/core.h>

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

/// A linear layer of the checkpoint.
struct Module {
  std::string name;
  int features;
};

class TableBuilder {
 public:
  TableBuilder(const Config& config, WeightFormat precision, const kernels::Device& device,
               kernels::Arena& arena)
      : config_(config), precision_(precision), device_(device), arena_(arena) {}

  TensorTable build() && {
    Weights& weights = table_.weights;
    // A table that is only looked up costs no bandwidth, so it keeps its full precision.
    const WeightFormat embedding_format = config_.tied_embedding ? precision_ : WeightFormat::bf16;
    weights.embedding = matrix({{"model.embed_tokens", config_.vocabulary}},
                               {.format = embedding_format, .columns = config_.hidden_size}, false);
    for (int layer = 0; layer < config_.layers; ++layer) {
      const std::string prefix = fmt::format("model.layers.{}.", layer);
      weights.layers.push_back({attention(prefix), ffn(prefix)});
    }
    weights.final_norm = norm("model.norm", config_.hidden_size);
    weights.head = config_.tied_embedding
                       ? weights.embedding
                       : linear({{"lm_head", config_.vocabulary}}, config_.hidden_size, false);
    return std::move(table_);
  }

 private:
  AttentionWeights attention(const std::string& layer) {
    const std::string prefix = layer + "self_attn.";
    AttentionWeights weights;
    weights.input_norm = norm(layer + "input_layernorm", config_.hidden_size);
    weights.qkv = linear({{prefix + "q_proj", config_.query_width()},
                          {prefix + "k_proj", config_.kv_width()},
                          {prefix + "v_proj", config_.kv_width()}},
                         config_.hidden_size, config_.attention_bias);
    if (config_.head_norms) {
      weights.head_norms = {.query = norm(prefix + "q_norm", config_.heads.head_size),
                            .key = norm(prefix + "k_norm", config_.heads.head_size),
                            .epsilon = config_.norm_epsilon};
    }
    weights.output = linear({{prefix + "o_proj", config_.hidden_size}}, config_.query_width(),
                            config_.attention_bias);
    return weights;
  }

  FfnWeights ffn(const std::string& layer) {
    const std::string prefix = layer + "mlp.";
    FfnWeights weights;
    weights.input_norm = norm(layer + "post_attention_layernorm", config_.hidden_size);
    weights.gate_up = matrix(
        {{prefix + "gate_proj", config_.ffn_size}, {prefix + "up_proj", config_.ffn_size}},
        {.format = precision_, .columns = config_.hidden_size, .gated = true}, config_.ffn_bias);
    weights.down =
        linear({{prefix + "down_proj", config_.hidden_size}}, config_.ffn_size, config_.ffn_bias);
    return weights;
  }

  kernels::Weight linear(const std::vector<Module>& modules, int columns, bool has_bias) {
    return matrix(modules, {.format = precision_, .columns = columns}, has_bias);
  }

  /// `shape` gets its rows from the modules.
  kernels::Weight matrix(const std::vector<Module>& modules, kernels::WeightShape shape,
                         bool has_bias) {
    std::vector<weights::TensorSpec> parts;
    std::vector<weights::TensorSpec> bias_parts;
    for (const Module& module : modules) {
      parts.push_back({module.name + ".weight", {module.features, shape.columns}});
      bias_parts.push_back({module.name + ".bias", {module.features}});
      shape.rows += module.features;
    }
    const kernels::Weight weight{
        .shape = shape,
        .data = arena_.take<std::byte>(device_.weight_bytes(shape)),
        .bias = has_bias ? vector(std::move(bias_parts), shape.rows) : nullptr};
    table_.matrices.push_back({weight, std::move(parts)});
    return weight;
  }

  const float* norm(const std::string& module, int width) {
    return vector({{.name = module + ".weight", .shape = {width}, .is_norm = true}}, width);
  }

  const float* vector(std::vector<weights::TensorSpec> parts, int width) {
    table_.vectors.push_back({arena_.take<float>(width), std::move(parts)});
    return table_.vectors.back().values;
  }

  const Config& config_;
  WeightFormat precision_;
  const kernels::Device& device_;
  kernels::Arena& arena_;
  TensorTable table_;
};

}  // namespace

std::vector<weights::TensorSpec> TensorTable::tensors() const {
  std::vector<weights::TensorSpec> all;
  for (const MatrixEntry& entry : matrices) {
    all.insert(all.end(), entry.parts.begin(), entry.parts.end());
  }
  for (const VectorEntry& entry : vectors) {
    all.insert(all.end(), entry.parts.begin(), entry.parts.end());
  }
  return all;
}

std::uint64_t TensorTable::parameters() const {
  std::uint64_t total = 0;
  for (const weights::TensorSpec& tensor : tensors()) {
    total +=
        std::reduce(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1}, std::multiplies<>());
  }
  return total;
}

TensorTable make_tensor_table(const Config& config, WeightFormat precision,
                              const kernels::Device& device, kernels::Arena& arena) {
  return TableBuilder(config, precision, device, arena).build();
}

bool is_redundant_tensor(const Config& config, std::string_view name) {
  return name.ends_with(".rotary_emb.inv_freq") ||
         (config.tied_embedding && name == "lm_head.weight");
}

}  // namespace infersweep::model
