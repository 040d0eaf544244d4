#include "scheduler/placement.hpp"

#include <algorithm>
#include <tuple>

namespace infersweep::scheduler {
namespace {

/// A queued token only delays a prompt, while a recomputed one also delays all that follow.
constexpr double queued_token_cost = 0.125;

/// A candidate that holds the whole prompt loses it once it has this many more sequences than the
/// emptiest, plus a share of the emptiest's, since chance differences grow with the load.
constexpr double spare_sequences = 8;
constexpr double spare_share = 0.5;

/// Waiting for a full candidate counts as recomputing this share of the prompt.
constexpr double full_cost = 0.5;

}  // namespace

std::size_t place(std::span<const Candidate> candidates, std::size_t prompt_tokens) {
  const int fewest = std::ranges::min(candidates, {}, [](const Candidate& candidate) {
                       return std::pair(candidate.has_failed, candidate.sequences);
                     }).sequences;
  const auto prompt = static_cast<double>(prompt_tokens);
  const auto best = std::ranges::min_element(candidates, {}, [&](const Candidate& candidate) {
    const double crowding =
        (candidate.sequences - fewest) / (spare_sequences + spare_share * fewest) +
        (candidate.is_full ? full_cost : 0);
    const double cost = prompt * (1 + crowding) - static_cast<double>(candidate.cached_tokens) +
                        queued_token_cost * static_cast<double>(candidate.queued_tokens);
    return std::tuple(candidate.has_failed, cost, candidate.last_turn);
  });
  return best - candidates.begin();
}

}  // namespace infersweep::scheduler
