#pragma once

#include <vector>

#include "json/json.hpp"
#include "model_config/architecture.hpp"

namespace infersweep::model {

struct Rope {
  std::vector<float> frequencies;  ///< One for each pair that turns, in radians per position.
  float magnitude = 1;             ///< Multiplies cosines and sines.
  float score_gain = 1;            ///< Multiplies the scores of latent attention.
  double context = 0;              ///< The positions that the model is meant for, after scaling.
};

/// Plain, linear, llama3 or YaRN, from a whole config.json. `positions` is its
/// max_position_embeddings.
Rope read_rope(const JsonField& file, int head_size, int positions, const RopeDefaults& defaults);

}  // namespace infersweep::model
