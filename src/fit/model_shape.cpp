#include "fit/model_shape.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "model_config/architecture.hpp"

namespace infersweep::fit {
namespace {

using model::Architecture;
using model::Mixer;

void add_attention(ModelShape& shape, const Architecture& model, Mixer mixer) {
  const model::AttentionConfig& attention = model.attention;
  const double cached = 2.0 * attention.kv_width();
  // The query and output projections may have a gate as large beside them.
  shape.parameters +=
      model.hidden_size * ((attention.gated ? 3.0 : 2.0) * attention.query_width() + cached);
  if (mixer == Mixer::sliding_attention) {
    shape.window = attention.window;
    shape.cached_per_windowed_token += cached;
  } else {
    shape.cached_per_token += cached;
  }
}

void add_latent_attention(ModelShape& shape, const Architecture& model) {
  const model::LatentConfig& latent = model.latent;
  const double hidden = model.hidden_size;
  const double heads = latent.heads;
  const double query_rank = latent.query_rank;
  const double queries = heads * latent.query_size();
  const double cached = latent.rank + latent.rope_size;
  shape.parameters += query_rank > 0 ? query_rank * (hidden + queries) : hidden * queries;
  shape.parameters +=
      hidden * cached +
      heads * (latent.rank * (latent.plain_size + latent.value_size) + latent.value_size * hidden);

  const model::IndexerConfig& indexer = model.indexer;
  shape.parameters +=
      query_rank * indexer.heads * indexer.head_size + hidden * (indexer.head_size + indexer.heads);
  shape.cached_per_token += cached + indexer.head_size;
  shape.indexed_per_token += indexer.head_size;
  shape.attended_tokens = indexer.tokens;
}

void add_delta_rule(ModelShape& shape, const Architecture& model) {
  const kernels::DeltaLayout& delta = model.delta;
  const double keys = delta.key_heads * delta.key_size;
  const double values = delta.value_width();
  // It has queries and keys; values, their gate and the output; and two scalars for each head.
  shape.parameters += model.hidden_size * (2 * keys + 3 * values + 2 * delta.value_heads);
  shape.state_bytes += delta.key_size * values * sizeof(float);
}

void add_experts(ModelShape& shape, const Architecture& model) {
  const double routed = model.experts.router.experts;
  const double routed_parameters = 3.0 * model.hidden_size * routed * model.experts.width;
  shape.parameters +=
      routed_parameters + model.hidden_size * (3.0 * model.experts.shared_width + routed);
  shape.routed_parameters += routed_parameters;
  shape.routed_share = model.experts.router.chosen / routed;
}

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
  const Architecture model = model::read_architecture(config);
  const bool is_latent = model.latent.heads > 0;
  ModelShape shape{
      .head_parameters = 1.0 * model.vocabulary * model.hidden_size,
      .query_heads = is_latent ? model.latent.heads : model.attention.heads.query_heads,
      .kv_heads = is_latent ? 1 : model.attention.heads.kv_heads};
  shape.parameters = shape.embedding_parameters =
      shape.head_parameters * (model.tied_embedding ? 1 : 2);
  std::set<std::pair<Mixer, bool>> kinds;
  int layers = 0;
  for (const auto [mixer, has_experts] : model.layers) {
    ++layers;
    if (kinds.emplace(mixer, has_experts).second) {
      shape.layers_with_every_kind = layers;
    }
    if (mixer == Mixer::delta_net) {
      add_delta_rule(shape, model);
    } else if (mixer == Mixer::latent_attention) {
      add_latent_attention(shape, model);
    } else {
      add_attention(shape, model, mixer);
    }
    if (has_experts) {
      add_experts(shape, model);
    } else {
      shape.parameters += 3.0 * model.hidden_size * model.ffn_size;
    }
  }
  return shape;
}

}  // namespace infersweep::fit
