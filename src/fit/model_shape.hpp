#pragma once

#include "json/json.hpp"

namespace infersweep::fit {

/// What decides a model's memory and work. Counts are doubles, since their products may be huge.
struct ModelShape {
  /// It counts the matrices. Norms, biases, draft layers and vision towers are left out.
  double parameters = 0;
  double embedding_parameters = 0;  ///< It counts the input's table, and an untied head.
  double head_parameters = 0;
  double routed_parameters = 0;  ///< It counts the experts that a token may or may not choose.
  double routed_share = 1;       ///< One token uses this share of those.

  int layers_with_every_kind = 0;  ///< This many, from the first on, have each kind of layer.
  int query_heads = 0;
  int kv_heads = 0;  ///< It is 1 for latent attention, whose cache no rank can split.

  double cached_per_token = 0;           ///< It counts values, in layers that see all the context.
  double cached_per_windowed_token = 0;  ///< It counts them in layers that see `window` tokens.
  double window = 0;
  double selectable_per_token = 0;  ///< An indexer may pass over this part of cached_per_token.
  double attended_tokens = 0;       ///< The indexer picks at most this many. It is 0 without one.
  double state_bytes = 0;           ///< A sequence has this much in the linear-attention layers.

  [[nodiscard]] double cached_values(double tokens) const;

  /// Returns the cached values that a decode step reads, after that many tokens.
  [[nodiscard]] double values_read_at(double tokens) const;

  /// Returns the mean, if each token of a batch chooses its experts at random.
  [[nodiscard]] double layer_parameters_used_by(double batch) const;
};

/// Reads a config.json. Throws for a family that we do not know.
ModelShape read_model_shape(const JsonField& config);

}  // namespace infersweep::fit
