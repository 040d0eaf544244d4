#include "scheduler/generation.hpp"

#include "core/error.hpp"

namespace infersweep::scheduler {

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
}

}  // namespace infersweep::scheduler
