#pragma once

#include "json/json.hpp"

namespace infersweep::fit {

/// What decides a model's memory and work. Counts are doubles, since their products may be huge.
struct ModelShape {
  /// Of the matrices. Norms, biases, draft layers and vision towers are left out.
  double parameters = 0;
  double embedding_parameters = 0;  ///< The input's table, and the head unless that is the same.
  double head_parameters = 0;
  double routed_parameters = 0;  ///< Of the experts that a token may or may not choose.
  double routed_share = 1;       ///< Of those, for one token.

  int layers_with_every_kind = 0;  ///< The fewest from the first on that have each kind of layer.
  int query_heads = 0;
  int kv_heads = 0;  ///< 1 for latent attention, whose cache no rank can split.

  double cached_per_token = 0;           ///< Values, over the layers that see the whole context.
  double cached_per_windowed_token = 0;  ///< Over the layers that see only `window` tokens.
  double window = 0;
  double indexed_per_token = 0;  ///< Of cached_per_token, the keys of a sparse indexer.
  double attended_tokens = 0;    ///< The most that the indexer picks. 0 where there is none.
  double state_bytes = 0;        ///< Of a sequence, in the linear-attention layers.

  [[nodiscard]] double cached_values(double tokens) const;

  /// The cached values that a decode step reads, after that many tokens.
  [[nodiscard]] double values_read_at(double tokens) const;

  /// In the mean, if each token of a batch chooses its experts at random.
  [[nodiscard]] double layer_parameters_used_by(double batch) const;
};

/// From a config.json. Throws for a family that we do not know.
ModelShape read_model_shape(const JsonField& config);

}  // namespace infersweep::fit
