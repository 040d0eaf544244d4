#pragma once

#include "support/served.hpp"

namespace infersweep::testing {

using Prompt = std::vector<std::int32_t>;

/// The shape of seeded agentic traffic. Lengths are in tokens.
struct Traffic {
  std::uint64_t seed = 0;
  int sessions = 3;
  int turns = 4;
  int first_tokens = 200;  ///< A session starts with from this many to twice as many.
  int turn_tokens = 100;   ///< A turn adds up to this many.
  int tail_tokens = 70;    ///< A prompt ends with up to this many, which the next turn drops.
  int vocabulary = 400;
};

/// Returns the prompts in rounds, in each of which every session takes a turn. Now and then a
/// session forks two sub-agents from the middle of its context, or cuts that back to an early
/// point.
std::vector<std::vector<Prompt>> make_rounds(const Traffic& traffic);

/// Returns the share of the prompts' tokens that lie in whole pages of an earlier prompt's prefix.
double ideal_hit_rate(const std::vector<std::vector<Prompt>>& rounds, int page_tokens);

double hit_rate(const scheduler::Statistics& statistics);

/// Runs each round's prompts together, greedily and to their end.
Served serve_rounds(executor::Executor& executor, const std::vector<std::vector<Prompt>>& rounds,
                    int max_tokens);

}  // namespace infersweep::testing
