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

  /// LongRoPE takes these frequencies instead for sequences of over `short_context` tokens.
  std::vector<float> long_frequencies;
  int short_context = 0;

  /// Cached keys cannot change their rotation, so a server's longest sequence decides for all.
  [[nodiscard]] bool is_long_at(int max_length) const {
    return short_context > 0 && max_length > short_context;
  }
  [[nodiscard]] int size() const { return 2 * static_cast<int>(frequencies.size()); }
};

/// Reads a plain, linear, llama3, YaRN or LongRoPE rotation from a whole config.json. `positions`
/// is its max_position_embeddings.
Rope read_rope(const JsonField& file, int head_size, int positions, const RopeDefaults& defaults);

}  // namespace infersweep::model
