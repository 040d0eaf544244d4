#include "model/tensor_table.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "model/tensor_lister.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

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

/// Lists the tensors around the layers, and those that connect each layer's parts.
class ModelTensors : TensorLister {
 public:
  ModelTensors(const TensorLister& lister, TensorTable& table)
      : TensorLister(lister), table_(table) {}

  void list() {
    const std::string& prefix = names_.prefix;

    // Four bits in the head would cost more accuracy than anywhere else. A table that is only
    // looked up costs no bandwidth, so it keeps its full precision.
    const WeightFormat head_format = has_four_bits(precision_) ? WeightFormat::fp8 : precision_;
    const bool tied = config_.tied_embedding;
    const bool is_one_matrix = tied && !shard_.splits_heads();
    const Module embedding =
        TableBuilder::plain_module(prefix + names_.embedding, config_.vocabulary, hidden_,
                                   tied ? head_format : WeightFormat::bf16);
    Weights& weights = table_.weights;
    weights.embedding =
        builder_.matrix({embedding}, is_one_matrix ? Use::sampled_tokens : Use::lookup);
    for (int index = 0; index < config_.main_layers(); ++index) {
      weights.layers.push_back(
          layer(fmt::format("{}layers.{}.", prefix, index), config_.layers[index]));
    }
    weights.final_streams =
        stream_weights(prefix + names_.final_streams, config_.streams.count, /*scales=*/1);
    weights.final_residuals = residual_query(prefix + "output_attn_res");
    weights.final_norm = norm(prefix + "norm", hidden_);
    const Module head =
        tied ? embedding : builder_.module(names_.head, config_.vocabulary, hidden_, head_format);
    weights.head = is_one_matrix
                       ? weights.embedding
                       : builder_.matrix({head.rows(shard_.vocabulary)}, Use::sampled_tokens);
    if (config_.has_draft_head) {
      list_draft_head(draft_names_of(config_));
    }
  }

 private:
  void list_draft_head(const DraftNames& names) {
    table_.weights.layers.push_back(layer(names.layer, config_.layers.back()));
    // A config that quantises all linear modules often says nothing of this one being plain.
    const std::string name = names.prefix + names.projection;
    Module projection = linear(name, hidden_, 2 * hidden_);
    weights::StoredMatrix& stored = projection.part.matrix;
    if (!builder_.checkpoint_has(stored.scales_name())) {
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
    LayerWeights weights{.mixer_connection =
                             connection(prefix, names_.mixer_norm, names_.mixer_result_norm,
                                        "hc_attn", "self_attention_res")};
    list_mixer(*this, prefix, kind, weights);
    if (kind.mixer != Mixer::delta_net) {
      list_cache_scales(prefix + names_.attention);
    }
    weights.ffn_connection =
        connection(prefix, names_.ffn_norm, names_.ffn_result_norm, "hc_ffn", "mlp_res");
    list_feed_forward(*this, prefix, kind, weights);
    return weights;
  }

  Connection connection(const std::string& prefix, const char* input_norm, const char* result_norm,
                        const char* streams, const char* residuals) {
    return {norm(prefix + input_norm, hidden_),
            result_norm == nullptr ? nullptr : norm(prefix + result_norm, hidden_),
            stream_weights(prefix + streams, config_.streams.logits(), /*scales=*/3),
            residual_query(prefix + residuals)};
  }

  ResidualQuery residual_query(const std::string& stem) {
    if (config_.residual_block_layers == 0) {
      return {};
    }
    return {builder_.vector({{{stem + "_proj.weight", {1, hidden_}}, {hidden_}}}),
            norm(stem + "_norm", hidden_)};
  }

  StreamWeights stream_weights(const std::string& stem, int logits, int scales) {
    if (config_.streams.count == 0) {
      return {};
    }
    Module module = TableBuilder::plain_module(stem + "_fn", logits,
                                               config_.streams.count * hidden_, WeightFormat::bf16);
    module.part.matrix.name = module.name;
    return {builder_.matrix({module}), builder_.vector(stem + "_scale", scales),
            builder_.vector(stem + "_base", logits)};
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

  TensorTable& table_;
};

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
  const TensorNames names = names_of(config, checkpoint);
  ModelTensors({config, shard, names, conversion.format, builder}, table).list();
  return table;
}

}  // namespace infersweep::model
