#pragma once

#include "support/conversations.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing {

/// Greedy outputs for seeded prompts of tokens below `vocabulary`, which run together.
/// `more_fields` go into the request, each after a comma.
std::vector<Output> answers_of(const EngineServer& server,
                               const std::vector<int>& lengths = {70, 1, 33, 64, 130, 9},
                               int max_tokens = 10, int vocabulary = 48,
                               std::string_view more_fields = "");

struct Replayed {
  std::vector<Output> outputs;
  int prompt_tokens = 0;
  int cached_tokens = 0;
};

/// Sends the prompts one at a time, for greedy outputs, and adds up the replies' `usage`.
Replayed replay(const EngineServer& server, const std::vector<std::vector<Prompt>>& rounds,
                int max_tokens = 3);

/// Asks for the same tokens, with log-probabilities within `tolerance`. Rounding may settle a near
/// tie between tokens or experts the other way, after which a sequence goes its own way, so a
/// quarter of the tokens may be lost to that.
void check_alike(const std::vector<Output>& expected, const std::vector<Output>& actual,
                 double tolerance = 0.02);

}  // namespace infersweep::testing
