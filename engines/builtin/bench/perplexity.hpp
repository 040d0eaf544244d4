#pragma once

#include "model/model.hpp"

namespace infersweep::bench {

struct Perplexity {
  double value = 0;
  std::size_t scored_tokens = 0;
};

/// Cuts the tokens into windows of the model's longest length. Each window starts from an empty
/// cache, and all but its first token are scored.
Perplexity measure_perplexity(model::Model& model, std::span<const std::int32_t> tokens);

}  // namespace infersweep::bench
