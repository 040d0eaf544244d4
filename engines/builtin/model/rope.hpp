#pragma once

#include <vector>

#include "json/json.hpp"
#include "model_config/architecture.hpp"

namespace infersweep::model {

struct Rope {
  std::vector<float> frequencies;  ///< Each pair that turns has one, in radians per position.
  float magnitude = 1;             ///< It multiplies cosines and sines.
  float score_gain = 1;            ///< It multiplies the scores of latent attention.
  double context = 0;              ///< The model is meant for this many positions, after scaling.
};

/// Reads a plain, linear, llama3 or YaRN rotation from a whole config.json. `positions` is its
/// max_position_embeddings.
Rope read_rope(const JsonField& file, int head_size, int positions, const RopeDefaults& defaults);

}  // namespace infersweep::model
