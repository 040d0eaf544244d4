#include "scheduler/snapshot_plan.hpp"

#include <algorithm>
#include <bit>

namespace infersweep::scheduler {
namespace {

/// The next turn of a chat parts from this one within so many tokens of the prompt's end. They hold
/// the template's opening of the reply, and in a replayed trace up to 63 tokens of filler.
constexpr int discarded_tail_tokens = 96;

/// A stop costs its prompt a step, so it must be able to save 1 / 200 of the prompt.
constexpr int stop_divisor = 200;

/// Spare snapshots lie at least 1 / 64 of their position apart, so a fork recomputes about that
/// share of its prefix, and a million tokens need only hundreds of them.
constexpr int spare_divisor = 64;

/// A likely snapshot weighs this many times more than a spare one that would save as much.
constexpr std::int64_t likely_weight = 16;

/// Each later turn of its conversation divides a snapshot's value by this.
constexpr std::int64_t decay_per_turn = 8;

}  // namespace

std::vector<SnapshotStop> plan_stops(int prompt_tokens, int start, std::vector<int> branches,
                                     int page_tokens) {
  std::vector<SnapshotStop> stops;
  int previous = start;
  const auto pays = [&](int position) {
    return std::int64_t{position - previous} * stop_divisor >= prompt_tokens;
  };
  const auto stop_at = [&](int position, std::int64_t saved_tokens, bool is_likely) {
    const std::int64_t least = spare_worth(position, previous).least;
    stops.push_back({position, {std::max(likely_weight * saved_tokens, least), least, is_likely}});
    previous = position;
  };

  // The next turn is sure to share the prompt up to here.
  const int sure = std::max(prompt_tokens - discarded_tail_tokens, 0) / page_tokens * page_tokens;
  std::ranges::sort(branches);
  for (const int branch : branches) {
    if (branch < sure && pays(branch)) {
      stop_at(branch, branch, true);
    }
  }
  if (sure > start) {
    stop_at(sure, sure, true);
  }
  for (int position = previous + page_tokens; position <= prompt_tokens; position += page_tokens) {
    if (pays(position)) {
      stop_at(position, position - previous, false);
    }
  }
  return stops;
}

bool wants_spare_snapshot(int position, int previous) {
  return position > previous && position - previous >= position / spare_divisor;
}

Worth spare_worth(int position, int previous) {
  // This is the largest power of two of which a multiple lies in (previous, position]. So when the
  // least valuable of a prompt's snapshots go, those that stay are still evenly spread.
  const std::int64_t value = std::bit_floor(static_cast<unsigned>(position ^ previous));
  return {value, value};
}

Worth resumed_worth(Worth worth, int position, int uses) {
  // A first use is most often a chat's next turn, which leaves a later snapshot for the turn after.
  // A second use shows a prefix that several conversations share.
  worth.value = likely_weight * position / (uses > 1 ? 1 : decay_per_turn);
  worth.is_likely = true;
  return worth;
}

Worth passed_worth(Worth worth) {
  return {std::max(worth.value / decay_per_turn, worth.least), worth.least};
}

}  // namespace infersweep::scheduler
