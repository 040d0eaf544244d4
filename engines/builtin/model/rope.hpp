#pragma once

#include <vector>

#include "json/json.hpp"

namespace infersweep::model {

struct Rope {
  std::vector<float> frequencies;  ///< One for each pair that turns, in radians per position.
  float magnitude = 1;             ///< Multiplies cosines and sines.
  float score_gain = 1;            ///< Multiplies the scores of latent attention.
  double context = 0;              ///< The positions that the model is meant for, after scaling.
};

/// What a family has where its config says nothing.
struct RopeDefaults {
  double theta = 1e4;
  double rotated_share = 1;  ///< Of a head's features. Only if it is below 1 may a config set it.
  const char* scaling = "{}";
};

/// Plain, linear, llama3 or YaRN, from a whole config.json. `positions` is its
/// max_position_embeddings.
Rope read_rope(const JsonField& file, int head_size, int positions, const RopeDefaults& defaults);

}  // namespace infersweep::model
