#include "fit/model_shape.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model_config/architecture.hpp"

namespace infersweep::fit {
namespace {

using model::Architecture;
using model::LayerKind;
using model::Mixer;

/// Adds an indexer's keys, of which there is one for each `run` tokens.
void add_index_keys(ModelShape& shape, const Architecture& model, double run) {
  shape.cached_per_token += model.indexer.head_size / run;
  shape.attended_tokens = model.indexer.tokens * run;
}

void add_attention(ModelShape& shape, const Architecture& model, const LayerKind& layer) {
  const model::AttentionConfig& attention = model.attention;
  const double cached = 2.0 * attention.kv_width();
  // The query and output projections may have a gate as large beside them.
  shape.parameters +=
      model.hidden_size * ((attention.gated ? 3.0 : 2.0) * attention.query_width() + cached);
  if (layer.has_indexer) {
    shape.parameters += model.hidden_size * (model.indexer.heads + 1.0) * model.indexer.head_size;
    shape.selectable_per_token += cached;
    add_index_keys(shape, model, 1);
  }
  if (layer.mixer == Mixer::sliding_attention) {
    shape.window = attention.window;
    shape.cached_per_windowed_token += cached;
  } else {
    shape.cached_per_token += cached;
  }
}

void add_latent_attention(ModelShape& shape, const Architecture& model, const LayerKind& layer) {
  const model::LatentConfig& latent = model.latent;
  const double hidden = model.hidden_size;
  const double heads = latent.heads;
  const double query_rank = latent.query_rank;
  const double queries = heads * latent.query_size();
  const double cached = latent.rank + latent.rope_size;
  shape.parameters += query_rank > 0 ? query_rank * (hidden + queries) : hidden * queries;
  shape.parameters +=
      hidden * cached + heads * (latent.rank * (latent.plain_size + latent.value_size) +
                                 (latent.gated ? 2 : 1) * latent.value_size * hidden);

  const model::IndexerConfig& indexer = model.indexer;
  shape.cached_per_token += cached;
  shape.selectable_per_token += indexer.heads > 0 ? cached : 0;
  if (layer.has_indexer) {
    shape.parameters += query_rank * indexer.heads * indexer.head_size +
                        hidden * (indexer.head_size + indexer.heads);
    add_index_keys(shape, model, 1);
  }
}

void add_compressed_attention(ModelShape& shape, const Architecture& model,
                              const LayerKind& layer) {
  const model::CompressedConfig& attention = model.compressed;
  const double hidden = model.hidden_size;
  const double size = attention.head_size;
  const double queries = attention.query_width();
  shape.parameters += attention.query_rank * (hidden + queries) + hidden * size +
                      attention.group_rank * (queries + attention.groups * hidden);
  shape.window = attention.window;
  shape.cached_per_windowed_token += size;
  if (layer.compression == 0) {
    return;
  }
  // A compressor has values and gates, and twice as many of each if its runs overlap.
  shape.parameters += hidden * size * (layer.has_indexer ? 4 : 2);
  shape.cached_per_token += size / layer.compression;
  if (layer.has_indexer) {
    const model::IndexerConfig& indexer = model.indexer;
    shape.parameters += 1.0 * attention.query_rank * indexer.heads * indexer.head_size +
                        hidden * (4 * indexer.head_size + indexer.heads);
    shape.selectable_per_token += size / layer.compression;
    add_index_keys(shape, model, layer.compression);
  }
}

void add_delta_rule(ModelShape& shape, const Architecture& model) {
  const kernels::DeltaLayout& delta = model.delta;
  const double keys = delta.key_heads * delta.key_size;
  const double values = delta.value_width();
  // It has queries and keys; values, their gate and the output; and a step for each head.
  shape.parameters += model.hidden_size * (2 * keys + 3 * values + delta.value_heads);
  // KDA's decays come through a projection to the size of one key.
  shape.parameters += delta.is_kda() ? delta.key_size * (model.hidden_size + keys)
                                     : model.hidden_size * delta.value_heads;
  shape.state_bytes += delta.key_size * values * sizeof(float);
}

void add_experts(ModelShape& shape, const Architecture& model) {
  const double routed = model.experts.router.experts;
  const double routed_parameters = 3.0 * model.expert_input_size() * routed * model.experts.width;
  shape.parameters +=
      routed_parameters + model.hidden_size * (3.0 * model.experts.shared_width +
                                               2.0 * model.experts.latent_size + routed);
  shape.routed_parameters += routed_parameters;
  shape.routed_share = model.experts.router.chosen / routed;
}

}  // namespace

double ModelShape::cached_values(double tokens) const {
  return cached_per_token * tokens + cached_per_windowed_token * std::min(tokens, window);
}

double ModelShape::values_read_at(double tokens) const {
  const double passed_over = attended_tokens > 0 ? std::max(0.0, tokens - attended_tokens) : 0;
  return cached_values(tokens) - passed_over * selectable_per_token;
}

double ModelShape::layer_parameters_used_by(double batch) const {
  return parameters - embedding_parameters - routed_parameters * std::pow(1 - routed_share, batch);
}

ModelShape read_model_shape(const JsonField& config) {
  const Architecture model = model::read_architecture(config);
  const int latent_heads = model.latent.heads + model.compressed.heads;
  const bool is_latent = latent_heads > 0;
  ModelShape shape{.head_parameters = 1.0 * model.vocabulary * model.hidden_size,
                   .query_heads = is_latent ? latent_heads : model.attention.heads.query_heads,
                   .kv_heads = is_latent ? 1 : model.attention.heads.kv_heads};
  shape.parameters = shape.embedding_parameters =
      shape.head_parameters * (model.tied_embedding ? 1 : 2);
  std::set<LayerKind> kinds;
  int layers = 0;
  for (const LayerKind& layer : model.layers) {
    ++layers;
    if (kinds.insert(layer).second) {
      shape.layers_with_every_kind = layers;
    }
    if (layer.mixer == Mixer::delta_net) {
      add_delta_rule(shape, model);
    } else if (layer.mixer == Mixer::latent_attention) {
      add_latent_attention(shape, model, layer);
    } else if (layer.mixer == Mixer::compressed_attention) {
      add_compressed_attention(shape, model, layer);
    } else {
      add_attention(shape, model, layer);
    }
    shape.parameters += 2.0 * model.streams.logits() * model.streams.count * model.hidden_size;
    if (layer.has_experts) {
      add_experts(shape, model);
    } else {
      shape.parameters += 3.0 * model.hidden_size * model.ffn_size;
    }
  }
  return shape;
}

}  // namespace infersweep::fit
