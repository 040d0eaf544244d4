#pragma once

#include "support/served.hpp"

namespace infersweep::testing {

/// Seeded requests that run together. Between them they use each way to steer tokens, with and
/// without prompt scores and sampling. Each output begins with its prompt's scores. The same
/// prompts come twice, so that a prefix cache has something to offer.
Served serve_steered(executor::Executor& executor, const std::vector<int>& prompt_lengths,
                     int max_tokens);

/// Compares the steered outputs and the prompt scores of tiny-qwen3 with those of transformers.
void check_steering_parity(model::Model& model);

}  // namespace infersweep::testing
