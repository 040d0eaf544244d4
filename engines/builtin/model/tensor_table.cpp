#include "model/tensor_table.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "model/table_builder.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

constexpr const char* multimodal_prefix = "model.language_model.";

struct DraftNames {
  std::string layer;
  std::string prefix;  ///< The names below follow this prefix.
  const char* embedding_norm;
  const char* hidden_norm;
  const char* projection;
  const char* final_norm;
};

DraftNames draft_names_of(const Config& config) {
  if (config.latent.heads == 0) {
    return {"mtp.layers.0.", "mtp.", "pre_fc_norm_embedding", "pre_fc_norm_hidden", "fc", "norm"};
  }
  const std::string prefix = fmt::format("model.layers.{}.", config.main_layers());
  return {prefix, prefix, "enorm", "hnorm", "eh_proj", "shared_head.norm"};
}

/// Names the tensors of every family, and cuts a shard out of each.
class Tensors {
 public:
  Tensors(const Config& config, const Shard& shard, WeightFormat precision, TableBuilder& builder,
          TensorTable& table)
      : config_(config),
        shard_(shard),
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
    const bool is_one_matrix = tied && !shard_.splits_heads();
    const Module embedding =
        TableBuilder::plain_module(prefix + "embed_tokens", config_.vocabulary, hidden_,
                                   tied ? head_format : WeightFormat::bf16);
    Weights& weights = table_.weights;
    weights.embedding =
        builder_.matrix({embedding}, is_one_matrix ? Use::sampled_tokens : Use::lookup);
    for (int index = 0; index < config_.main_layers(); ++index) {
      weights.layers.push_back(
          layer(fmt::format("{}layers.{}.", prefix, index), config_.layers[index]));
    }
    weights.final_norm = norm(prefix + "norm", hidden_);
    const Module head =
        tied ? embedding : builder_.module("lm_head", config_.vocabulary, hidden_, head_format);
    weights.head = is_one_matrix
                       ? weights.embedding
                       : builder_.matrix({head.rows(shard_.vocabulary)}, Use::sampled_tokens);
    if (config_.has_draft_head) {
      list_draft_head(draft_names_of(config_));
    }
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

  void list_draft_head(const DraftNames& names) {
    table_.weights.layers.push_back(layer(names.layer, config_.layers.back()));
    // A config that quantises all linear modules often says nothing of this one being plain.
    const std::string name = names.prefix + names.projection;
    Module projection = linear(name, hidden_, 2 * hidden_);
    weights::StoredMatrix& stored = projection.part.matrix;
    if (!builder_.checkpoint_has(stored.name + stored.encoding->scales)) {
      stored.encoding = &weights::encodings::plain;
    }
    projection.format = WeightFormat::bf16;
    table_.weights.draft = {
        .embedding_norm = norm(names.prefix + names.embedding_norm, hidden_),
        .hidden_norm = norm(names.prefix + names.hidden_norm, hidden_),
        .from_embedding = builder_.matrix({projection.columns({0, hidden_})}),
        .from_hidden = builder_.matrix({projection.columns({hidden_, hidden_})}),
        .final_norm = norm(names.prefix + names.final_norm, hidden_)};
  }

  LayerWeights layer(const std::string& prefix, const LayerKind& kind) {
    LayerWeights weights{.mixer_norm = norm(prefix + "input_layernorm", hidden_)};
    if (kind.mixer == Mixer::delta_net) {
      weights.mixer = delta_net(prefix + "linear_attn.");
      weights.mixer_output = builder_.matrix(
          {linear(prefix + "linear_attn.out_proj", hidden_, config_.delta.value_width())
               .columns(shard_.value_heads.times(config_.delta.value_size))});
    } else {
      const std::string mixer = prefix + "self_attn.";
      int heads = config_.attention.heads.query_heads;
      int size = config_.attention.heads.head_size;
      if (kind.mixer == Mixer::latent_attention) {
        weights.mixer = latent_attention(mixer);
        heads = config_.latent.heads;
        size = config_.latent.value_size;
      } else {
        weights.mixer = attention(mixer);
      }
      const Module output = linear(mixer + "o_proj", hidden_, heads * size, config_.attention_bias);
      weights.mixer_output = builder_.matrix({output.columns(shard_.query_heads.times(size))});
      list_cache_scales(mixer);
    }

    weights.ffn_norm = norm(prefix + "post_attention_layernorm", hidden_);
    const ExpertConfig& experts = config_.experts;
    if (!kind.has_experts) {
      weights.dense = ffn(prefix + "mlp.", config_.ffn_size, shard_.ffn);
      return weights;
    }
    weights.routed = routed(prefix + "mlp.");
    if (experts.shared_width > 0) {
      const char* shared = experts.gated_shared ? "mlp.shared_expert." : "mlp.shared_experts.";
      weights.dense = ffn(prefix + shared, experts.shared_width, shard_.shared_expert);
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
    const Range own = shard_.query_heads.times(size);
    const Range own_kv = shard_.kv_heads.times(size);
    std::vector<Module> inputs = {
        queries.rows(own),
        linear(prefix + "k_proj", shape.kv_width(), hidden_, biased).rows(own_kv),
        linear(prefix + "v_proj", shape.kv_width(), hidden_, biased).rows(own_kv)};
    if (shape.gated) {  // Each head's query rows are followed by its gate's.
      inputs.front() = queries.pick({own.count, 2 * own.first, size, 2 * size});
      inputs.push_back(queries.pick({own.count, 2 * own.first + size, size, 2 * size}));
    }
    AttentionWeights weights{builder_.projection(inputs)};
    if (shape.head_norms) {
      weights.head_norms = {norm(prefix + "q_norm", size), norm(prefix + "k_norm", size),
                            config_.norm_epsilon};
    }
    if (shape.sinks) {
      weights.sinks =
          builder_.vector(prefix + "sinks", shape.heads.query_heads, shard_.query_heads);
    }
    return weights;
  }

  LatentWeights latent_attention(const std::string& prefix) {
    const LatentConfig& shape = config_.latent;
    const IndexerConfig& indexer = config_.indexer;
    const bool biased = config_.attention_bias;
    const int query_width = shape.heads * shape.query_size();
    const Range own = shard_.query_heads.times(shape.query_size());
    LatentWeights weights;
    std::vector<Module> inputs;
    std::vector<Module> queries;
    if (shape.query_rank == 0) {
      inputs.push_back(linear(prefix + "q_proj", query_width, hidden_).rows(own));
    } else {
      inputs.push_back(linear(prefix + "q_a_proj", shape.query_rank, hidden_, biased));
      weights.query_norm = norm(prefix + "q_a_layernorm", shape.query_rank);
      queries.push_back(linear(prefix + "q_b_proj", query_width, shape.query_rank).rows(own));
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
    for (int index = 0; index < shard_.query_heads.count; ++index) {
      const int head = shard_.query_heads.first + index;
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
    const Range keys = shard_.key_heads.times(shape.key_size);
    const Range values = shard_.value_heads.times(shape.value_size);
    const std::array own_channels = {keys, Range{shape.key_width() + keys.first, keys.count},
                                     Range{2 * shape.key_width() + values.first, values.count}};
    std::vector<VectorPart> taps;
    for (int tap = 0; tap < shape.conv_width; ++tap) {
      for (const Range& own : own_channels) {
        taps.push_back({{prefix + "conv1d.weight", {channels, 1, shape.conv_width}},
                        {own.count, own.first * shape.conv_width + tap, 1, shape.conv_width}});
      }
    }
    const Module qkv = linear(prefix + "in_proj_qkv", channels, hidden_);
    const Range heads = shard_.value_heads;
    return {builder_.projection(
                {qkv.rows(own_channels[0]), qkv.rows(own_channels[1]), qkv.rows(own_channels[2]),
                 linear(prefix + "in_proj_z", shape.value_width(), hidden_).rows(values),
                 gate(prefix + "in_proj_b", shape.value_heads).rows(heads),
                 gate(prefix + "in_proj_a", shape.value_heads).rows(heads)}),
            {.conv = builder_.vector(std::move(taps)),
             .log_rates = builder_.vector(prefix + "A_log", shape.value_heads, heads),
             .decay_bias = builder_.vector(prefix + "dt_bias", shape.value_heads, heads),
             .norm = builder_.norm(prefix + "norm", shape.value_size, /*offset=*/0),
             .epsilon = config_.norm_epsilon}};
  }

  FfnWeights ffn(const std::string& prefix, int width, Range own) {
    const bool biased = config_.ffn_bias;
    return {builder_.matrix({linear(prefix + "gate_proj", width, hidden_, biased).rows(own),
                             linear(prefix + "up_proj", width, hidden_, biased).rows(own)},
                            Use::all_tokens, /*gated=*/true),
            builder_.matrix({linear(prefix + "down_proj", hidden_, width, biased).columns(own)})};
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
    const Range own = shard_.expert_width;
    std::vector<std::vector<Module>> gate_ups;
    std::vector<std::vector<Module>> downs;
    if (is_stacked) {
      const int step = shape.interleaved ? 2 : 1;
      const int first_up = shape.interleaved ? 1 : shape.width;
      for (const Module& both : stacked(experts + "gate_up_proj", 2 * shape.width, hidden_)) {
        gate_ups.push_back({both.pick({own.count, own.first * step, 1, step}),
                            both.pick({own.count, first_up + own.first * step, 1, step})});
      }
      for (const Module& down : stacked(experts + "down_proj", hidden_, shape.width)) {
        downs.push_back({down.pick({hidden_}).columns(own)});
      }
    } else {
      const std::vector<Module> gates = separate(experts, "gate_proj", shape.width, hidden_);
      for (const Module& up : separate(experts, "up_proj", shape.width, hidden_)) {
        gate_ups.push_back({gates[gate_ups.size()].rows(own), up.rows(own)});
      }
      for (const Module& down : separate(experts, "down_proj", hidden_, shape.width)) {
        downs.push_back({down.columns(own)});
      }
    }
    weights.experts = {builder_.stack(gate_ups, Use::routed_tokens, /*gated=*/true),
                       builder_.stack(downs, Use::routed_tokens),
                       shape.glu,
                       {shard_.experts.first, shard_.experts.count}};
    return weights;
  }

  // These two give a module for each of the shard's experts.

  /// All experts have the first one's format. One that does not is refused with its tensors.
  [[nodiscard]] std::vector<Module> separate(const std::string& prefix, const std::string& name,
                                             int rows, int columns) const {
    std::vector<Module> modules(shard_.experts.count, linear(prefix + "0." + name, rows, columns));
    for (int expert = shard_.experts.first; Module & module : modules) {
      module.part.matrix.name = fmt::format("{}{}.{}.weight", prefix, expert++, name);
    }
    return modules;
  }

  [[nodiscard]] std::vector<Module> stacked(const std::string& name, int rows, int columns) const {
    const int count = config_.experts.router.experts;
    Module first = linear(name, rows, columns);
    weights::StoredMatrix& matrix = first.part.matrix;
    matrix.name = name;
    matrix.stacked = count;
    if (config_.experts.interleaved) {
      matrix.transposed = builder_.checkpoint_has(name) && !is_coded(matrix.encoding->format);
      first.bias = {{name + "_bias", {count, rows}}, {}};
    }
    std::vector<Module> modules(shard_.experts.count, first);
    for (int expert = shard_.experts.first; Module & module : modules) {
      module.part.matrix.index = expert++;
    }
    return modules;
  }

  const Config& config_;
  const Shard& shard_;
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
  const std::int64_t past = parse_integer(split(name, '.')[2]).value_or(0) - config.main_layers();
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
                              const weights::TensorSource* checkpoint, const Placement& placement) {
  TensorTable table;
  TableBuilder builder(config.quantization, conversion.narrows_inputs, device, arena,
                       placement.offloaded != nullptr ? *placement.offloaded : arena, checkpoint,
                       table);
  const Shard shard = placement.shard != nullptr ? *placement.shard : shard_of(config);
  Tensors(config, shard, conversion.format, builder, table).list();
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
