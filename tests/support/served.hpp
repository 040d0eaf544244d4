#pragma once

#include <vector>

#include "executor/rank.hpp"
#include "scheduler/engine.hpp"

namespace infersweep::testing {

/// Each token with its log-probability.
using Output = std::vector<std::pair<std::int32_t, float>>;

struct Served {
  std::vector<Output> outputs;
  scheduler::Statistics statistics;
};

/// Runs seeded prompts to their end. Every third request samples; the others are greedy.
Served serve(model::Model& model, const std::vector<int>& prompt_lengths, int max_tokens);
Served serve(scheduler::Engine& engine, const std::vector<int>& prompt_lengths, int max_tokens,
             int vocabulary = 400);
Served serve(executor::Executor& executor, const std::vector<int>& prompt_lengths, int max_tokens);

}  // namespace infersweep::testing
