#include "scheduler/generation.hpp"

#include <set>

#include "core/error.hpp"

namespace infersweep::scheduler {
namespace {

void check_steering(const Generation& generation, int vocabulary) {
  for (const auto& [token, bias] : generation.biases) {
    if (token < 0 || token >= vocabulary) {
      fail("logit_bias names token {}, but the vocabulary has ids 0 to {}", token, vocabulary - 1);
    }
  }
  if (generation.min_tokens > 0 && std::ssize(generation.stop_tokens) >= vocabulary) {
    const std::set<std::int32_t> stops(generation.stop_tokens.begin(),
                                       generation.stop_tokens.end());
    if (std::distance(stops.lower_bound(0), stops.lower_bound(vocabulary)) == vocabulary) {
      fail("min_tokens cannot be met, since every token is a stop token");
    }
  }
}

}  // namespace

void check_generation(const Generation& generation, const executor::Limits& limits) {
  if (generation.prompt.empty()) {
    fail("the prompt is empty");
  }
  if (std::ssize(generation.prompt) + generation.max_tokens > limits.max_length) {
    fail(
        "this model's maximum context length is {} tokens, but the request has {} prompt tokens "
        "and asks for {} more",
        limits.max_length, generation.prompt.size(), generation.max_tokens);
  }
  if (std::int64_t{generation.known_pages} * limits.page_tokens >= std::ssize(generation.prompt)) {
    fail("the prompt has no token past its {} known pages", generation.known_pages);
  }
  for (const std::int32_t token : generation.prompt) {
    if (token < 0 || token >= limits.vocabulary) {
      fail("the prompt holds token {}, but the vocabulary has ids 0 to {}", token,
           limits.vocabulary - 1);
    }
  }
  check_steering(generation, limits.vocabulary);
}

}  // namespace infersweep::scheduler
