#pragma once

#include <vector>

#include "base/json.hpp"

namespace infersweep::model {

struct Rope {
  std::vector<float> frequencies;  ///< [head_size / 2], in radians per position.
  float magnitude = 1;             ///< Multiplies cosines and sines.
  double context = 0;              ///< The positions that the model is meant for, after scaling.
};

/// Plain, linear, llama3 or YaRN, from a whole config.json. `positions` is its
/// max_position_embeddings.
Rope read_rope(const JsonField& file, int head_size, int positions);

}  // namespace infersweep::model
