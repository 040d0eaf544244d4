#pragma once

#include "base/json.hpp"

namespace infersweep::fit {

/// What decides a model's memory. Counts are doubles, since their products may be huge.
struct ModelShape {
  /// Of the matrices. Norms, biases, draft layers and vision towers are left out.
  double parameters = 0;

  int query_heads = 0;
  int kv_heads = 0;  ///< 1 for latent attention, whose cache no rank can split.

  double cached_per_token = 0;           ///< Values, over the layers that see the whole context.
  double cached_per_windowed_token = 0;  ///< Over the layers that see only `window` tokens.
  double window = 0;
  double state_bytes = 0;  ///< Of a sequence, in the linear-attention layers.

  [[nodiscard]] double cached_values(double tokens) const;
};

/// From a config.json. Throws for a family that we do not know.
ModelShape read_model_shape(const JsonField& config);

}  // namespace infersweep::fit
