#include "model/tensor_table.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/strings.hpp"
#include "model/table_builder.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

constexpr const char* multimodal_prefix = "model.language_model.";

/// Names the tensors of every family.
class Tensors {
 public:
  Tensors(const Config& config, WeightFormat precision, TableBuilder& builder, TensorTable& table)
      : config_(config),
        hidden_(config.hidden_size),
        precision_(precision),
        builder_(builder),
        table_(table) {}

  void list() {
    const auto has_prefix = [&](const std::string& prefix) {
      return builder_.checkpoint_has(prefix + "norm.weight");
    };
    const bool nests =
        has_prefix(multimodal_prefix) || (config_.is_multimodal && !has_prefix("model."));
    const std::string prefix = nests ? multimodal_prefix : "model.";

    // Four bits in the head would cost more accuracy than anywhere else. A table that is only
    // looked up costs no bandwidth, so it keeps its full precision.
    const WeightFormat head_format = is_fp4(precision_) ? WeightFormat::fp8 : precision_;
    const bool tied = config_.tied_embedding;
    Weights& weights = table_.weights;
    weights.embedding = builder_.matrix(
        {TableBuilder::plain_module(prefix + "embed_tokens", config_.vocabulary, hidden_,
                                    tied ? head_format : WeightFormat::bf16)},
        tied ? Use::sampled_tokens : Use::lookup);
    for (const LayerKind& kind : config_.layers) {
      weights.layers.push_back(
          layer(fmt::format("{}layers.{}.", prefix, weights.layers.size()), kind));
    }
    weights.final_norm = norm(prefix + "norm", hidden_);
    weights.head = tied
                       ? weights.embedding
                       : builder_.matrix(
                             {builder_.module("lm_head", config_.vocabulary, hidden_, head_format)},
                             Use::sampled_tokens);
  }

 private:
  [[nodiscard]] Module linear(const std::string& name, int rows, int columns,
                              bool has_bias = false) const {
    return builder_.module(name, rows, columns, precision_, has_bias);
  }

  /// Gates and scores are tiny and sensitive, so only a checkpoint quantises them.
  [[nodiscard]] Module gate(const std::string& name, int rows) const {
    return builder_.module(name, rows, hidden_, WeightFormat::bf16);
  }

  const float* norm(const std::string& module, int width) {
    return builder_.norm(module, width, config_.norm_offset);
  }

  LayerWeights layer(const std::string& prefix, const LayerKind& kind) {
    LayerWeights weights{.mixer_norm = norm(prefix + "input_layernorm", hidden_)};
    if (kind.mixer == Mixer::delta_net) {
      weights.mixer = delta_net(prefix + "linear_attn.");
      weights.mixer_output = builder_.matrix(
          {linear(prefix + "linear_attn.out_proj", hidden_, config_.delta.value_width())});
    } else {
      const std::string mixer = prefix + "self_attn.";
      int width = config_.attention.query_width();
      if (kind.mixer == Mixer::latent_attention) {
        weights.mixer = latent_attention(mixer);
        width = config_.latent.heads * config_.latent.value_size;
      } else {
        weights.mixer = attention(mixer);
      }
      weights.mixer_output =
          builder_.matrix({linear(mixer + "o_proj", hidden_, width, config_.attention_bias)});
      list_cache_scales(mixer);
    }

    weights.ffn_norm = norm(prefix + "post_attention_layernorm", hidden_);
    const ExpertConfig& experts = config_.experts;
    if (!kind.has_experts) {
      weights.dense = ffn(prefix + "mlp.", config_.ffn_size);
      return weights;
    }
    weights.routed = routed(prefix + "mlp.");
    if (experts.shared_width > 0) {
      const char* shared = experts.gated_shared ? "mlp.shared_expert." : "mlp.shared_experts.";
      weights.dense = ffn(prefix + shared, experts.shared_width);
    }
    return weights;
  }

  void list_cache_scales(const std::string& prefix) {
    const auto index = static_cast<int>(table_.weights.layers.size());
    for (const auto& [letter, target] :
         {std::pair('k', &LayerWeights::key_scale), std::pair('v', &LayerWeights::value_scale)}) {
      // As compressed-tensors, ModelOpt and Quark write it.
      for (const std::string& name : {fmt::format("{}{}_scale", prefix, letter),
                                      fmt::format("{0}{1}_proj.{1}_scale", prefix, letter),
                                      fmt::format("{}{}_proj.output_scale", prefix, letter)}) {
        table_.cache_scales.push_back(
            {index, target, {.name = name, .is_scale = true, .is_optional = true}});
      }
    }
  }

  AttentionWeights attention(const std::string& prefix) {
    const AttentionConfig& shape = config_.attention;
    const int size = shape.heads.head_size;
    const int width = shape.query_width();
    const bool biased = config_.attention_bias;
    const Module queries =
        linear(prefix + "q_proj", shape.gated ? 2 * width : width, hidden_, biased);
    std::vector<Module> inputs = {queries,
                                  linear(prefix + "k_proj", shape.kv_width(), hidden_, biased),
                                  linear(prefix + "v_proj", shape.kv_width(), hidden_, biased)};
    if (shape.gated) {  // Each head's query rows are followed by its gate's.
      inputs.front() = queries.pick({width, 0, size, 2 * size});
      inputs.push_back(queries.pick({width, size, size, 2 * size}));
    }
    AttentionWeights weights{builder_.projection(inputs)};
    if (shape.head_norms) {
      weights.head_norms = {norm(prefix + "q_norm", size), norm(prefix + "k_norm", size),
                            config_.norm_epsilon};
    }
    if (shape.sinks) {
      weights.sinks = builder_.vector(prefix + "sinks", shape.heads.query_heads);
    }
    return weights;
  }

  LatentWeights latent_attention(const std::string& prefix) {
    const LatentConfig& shape = config_.latent;
    const IndexerConfig& indexer = config_.indexer;
    const bool biased = config_.attention_bias;
    const int query_width = shape.heads * shape.query_size();
    LatentWeights weights;
    std::vector<Module> inputs;
    std::vector<Module> queries;
    if (shape.query_rank == 0) {
      inputs.push_back(linear(prefix + "q_proj", query_width, hidden_));
    } else {
      inputs.push_back(linear(prefix + "q_a_proj", shape.query_rank, hidden_, biased));
      weights.query_norm = norm(prefix + "q_a_layernorm", shape.query_rank);
      queries.push_back(linear(prefix + "q_b_proj", query_width, shape.query_rank));
    }
    inputs.push_back(
        linear(prefix + "kv_a_proj_with_mqa", shape.rank + shape.rope_size, hidden_, biased));
    weights.token_norm = {norm(prefix + "kv_a_layernorm", shape.rank), nullptr, shape.rank,
                          latent_norm_epsilon};
    if (indexer.heads > 0) {
      inputs.push_back(linear(prefix + "indexer.wk", indexer.head_size, hidden_));
      inputs.push_back(gate(prefix + "indexer.weights_proj", indexer.heads));
      queries.push_back(
          linear(prefix + "indexer.wq_b", indexer.heads * indexer.head_size, shape.query_rank));
      weights.index_norm = {norm(prefix + "indexer.k_norm", indexer.head_size),
                            builder_.vector(prefix + "indexer.k_norm.bias", indexer.head_size),
                            indexer.head_size, latent_norm_epsilon};
    }
    weights.inputs = builder_.projection(inputs);
    weights.queries = builder_.projection(queries);
    absorb(prefix + "kv_b_proj", weights);
    return weights;
  }

  /// Each head has its key's rows and then its value's. The keys' are used across their scales'
  /// groups, so this one module is bf16 on the device whatever it is in the checkpoint.
  void absorb(const std::string& name, LatentWeights& weights) {
    const LatentConfig& shape = config_.latent;
    const int head_rows = shape.plain_size + shape.value_size;
    Module whole = linear(name, shape.heads * head_rows, shape.rank);
    whole.format = WeightFormat::bf16;
    std::vector<std::vector<Module>> keys;
    std::vector<std::vector<Module>> values;
    for (int head = 0; head < shape.heads; ++head) {
      keys.push_back({whole.pick({shape.plain_size, head * head_rows})});
      keys.back().front().part.turned = true;
      values.push_back({whole.pick({shape.value_size, head * head_rows + shape.plain_size})});
    }
    weights.key_up = builder_.stack(keys, Use::all_tokens);
    weights.value_up = builder_.stack(values, Use::all_tokens);
  }

  DeltaNetWeights delta_net(const std::string& prefix) {
    const kernels::DeltaLayout& shape = config_.delta;
    const int channels = shape.channels();
    std::vector<VectorPart> taps(shape.conv_width);
    for (int tap = 0; tap < shape.conv_width; ++tap) {
      taps[tap] = {{prefix + "conv1d.weight", {channels, 1, shape.conv_width}},
                   {channels, tap, 1, shape.conv_width}};
    }
    return {builder_.projection({linear(prefix + "in_proj_qkv", channels, hidden_),
                                 linear(prefix + "in_proj_z", shape.value_width(), hidden_),
                                 gate(prefix + "in_proj_b", shape.value_heads),
                                 gate(prefix + "in_proj_a", shape.value_heads)}),
            {.conv = builder_.vector(std::move(taps)),
             .log_rates = builder_.vector(prefix + "A_log", shape.value_heads),
             .decay_bias = builder_.vector(prefix + "dt_bias", shape.value_heads),
             .norm = builder_.norm(prefix + "norm", shape.value_size, /*offset=*/0),
             .epsilon = config_.norm_epsilon}};
  }

  FfnWeights ffn(const std::string& prefix, int width) {
    const bool biased = config_.ffn_bias;
    return {builder_.matrix({linear(prefix + "gate_proj", width, hidden_, biased),
                             linear(prefix + "up_proj", width, hidden_, biased)},
                            Use::all_tokens, /*gated=*/true),
            builder_.matrix({linear(prefix + "down_proj", hidden_, width, biased)})};
  }

  RoutedWeights routed(const std::string& prefix) {
    const ExpertConfig& shape = config_.experts;
    std::vector<Module> logits = {TableBuilder::plain_module(
        prefix + (shape.interleaved ? "router" : "gate"), shape.router.experts, hidden_,
        WeightFormat::bf16, shape.interleaved)};
    if (shape.gated_shared) {
      logits.push_back(gate(prefix + "shared_expert_gate", 1));
    }
    RoutedWeights weights{builder_.projection(logits), shape.router};
    if (shape.router.scoring == kernels::Scoring::sigmoid) {
      weights.router.choice_bias =
          builder_.vector(prefix + "gate.e_score_correction_bias", shape.router.experts);
    }

    const std::string experts = prefix + "experts.";
    const bool is_stacked = shape.interleaved || builder_.checkpoint_has(experts + "down_proj") ||
                            builder_.checkpoint_has(experts + "gate_up_proj");
    std::vector<std::vector<Module>> gate_ups(shape.router.experts);
    std::vector<std::vector<Module>> downs(shape.router.experts);
    if (is_stacked) {
      const int step = shape.interleaved ? 2 : 1;
      const int first_up = shape.interleaved ? 1 : shape.width;
      list_stacked(experts, "gate_up_proj", hidden_,
                   {{shape.width, 0, 1, step}, {shape.width, first_up, 1, step}}, gate_ups);
      list_stacked(experts, "down_proj", shape.width, {{hidden_}}, downs);
    } else {
      list_separate(experts, "gate_proj", shape.width, hidden_, gate_ups);
      list_separate(experts, "up_proj", shape.width, hidden_, gate_ups);
      list_separate(experts, "down_proj", hidden_, shape.width, downs);
    }
    weights.experts = {builder_.stack(gate_ups, Use::routed_tokens, /*gated=*/true),
                       builder_.stack(downs, Use::routed_tokens), shape.glu};
    return weights;
  }

  /// All experts have the first one's format. One that does not is refused with its tensors.
  void list_separate(const std::string& prefix, const std::string& name, int rows, int columns,
                     std::vector<std::vector<Module>>& experts) const {
    Module module = linear(prefix + "0." + name, rows, columns);
    for (std::size_t expert = 0; expert < experts.size(); ++expert) {
      module.part.matrix.name = fmt::format("{}{}.{}.weight", prefix, expert, name);
      experts[expert].push_back(module);
    }
  }

  void list_stacked(const std::string& prefix, const std::string& name, int columns,
                    const std::vector<weights::Picks>& parts,
                    std::vector<std::vector<Module>>& experts) const {
    const auto count = static_cast<int>(experts.size());
    const int rows = static_cast<int>(parts.size()) * parts.front().count;
    Module module = linear(prefix + name, rows, columns);
    weights::StoredMatrix& matrix = module.part.matrix;
    matrix.name = module.name;
    matrix.stacked = count;
    if (config_.experts.interleaved) {
      matrix.transposed =
          builder_.checkpoint_has(matrix.name) && !is_coded(matrix.encoding->format);
      module.bias = {{matrix.name + "_bias", {count, rows}}, {}};
    }
    for (; matrix.index < count; ++matrix.index) {
      for (const weights::Picks& part : parts) {
        experts[matrix.index].push_back(module.pick(part));
      }
    }
  }

  const Config& config_;
  int hidden_;
  WeightFormat precision_;
  TableBuilder& builder_;
  TensorTable& table_;
};

/// The layers after the last are heads that predict further tokens.
bool is_past_last_layer(const Config& config, std::string_view name) {
  if (!name.starts_with("model.layers.")) {
    return false;
  }
  const std::int64_t past =
      parse_integer(split(name, '.')[2]).value_or(0) - std::ssize(config.layers);
  return past >= 0 && past < config.draft_layers;
}

}  // namespace

std::vector<weights::TensorSpec> TensorTable::tensors() const {
  std::vector<weights::TensorSpec> all;
  for (const MatrixEntry& entry : matrices) {
    for (const MatrixPart& part : entry.parts) {
      std::ranges::move(part.matrix.tensors(), std::back_inserter(all));
    }
  }
  for (const VectorEntry& entry : vectors) {
    std::ranges::transform(entry.parts, std::back_inserter(all), &VectorPart::tensor);
  }
  std::ranges::transform(cache_scales, std::back_inserter(all), &CacheScaleEntry::tensor);
  return all;
}

std::map<WeightFormat, std::uint64_t> TensorTable::formats() const {
  std::map<WeightFormat, std::uint64_t> counts;
  for (const MatrixEntry& entry : matrices) {
    const kernels::WeightShape& shape = entry.weight.shape;
    counts[shape.format] += static_cast<std::uint64_t>(shape.rows) * shape.columns;
  }
  return counts;
}

std::uint64_t TensorTable::parameters() const {
  std::uint64_t total = 0;
  for (const auto& [format, count] : formats()) {
    total += count;
  }
  for (const VectorEntry& entry : vectors) {
    for (const VectorPart& part : entry.parts) {
      total += part.elements.count;
    }
  }
  return total;
}

TensorTable make_tensor_table(const Config& config, const Conversion& conversion,
                              const kernels::Device& device, kernels::Arena& arena,
                              const weights::TensorSource* checkpoint) {
  TensorTable table;
  TableBuilder builder(config.quantization, conversion.narrows_inputs, device, arena, checkpoint,
                       table);
  Tensors(config, conversion.format, builder, table).list();
  return table;
}

bool is_redundant_tensor(const Config& config, std::string_view name) {
  // Scales for quantising queries and attention weights, which we never do.
  const bool is_unused_scale = name.ends_with(".q_scale") ||
                               name.ends_with(".q_proj.output_scale") ||
                               name.ends_with(".prob_output_scale");
  const bool is_qwen_extra =
      config.norm_offset != 0 && (name.starts_with("model.visual.") || name.starts_with("mtp."));
  return name.ends_with(".rotary_emb.inv_freq") || is_unused_scale || is_qwen_extra ||
         is_past_last_layer(config, name) || (config.tied_embedding && name == "lm_head.weight");
}

}  // namespace infersweep::model
