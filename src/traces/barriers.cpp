#include "traces/barriers.hpp"

#include <algorithm>

namespace infersweep::traces {
namespace {

/// Its times are milliseconds, so that a start and an end tie just where they do in AgentX.
struct Interval {
  double end = 0;
  double start = 0;
  TurnIndex index;

  auto operator<=>(const Interval&) const = default;

  [[nodiscard]] bool is_before(double time) const { return start < time && end <= time; }
};

}  // namespace

void add_barriers(std::vector<Agent>& agents, std::size_t first) {
  std::vector<std::vector<Interval>> by_agent;
  for (std::size_t agent = first; agent < agents.size(); ++agent) {
    std::vector<Interval>& intervals = by_agent.emplace_back();
    for (const Turn& turn : agents[agent].turns) {
      const double start = turn.start * 1000;
      intervals.push_back({start + (turn.seconds * 1000), start, {agent, intervals.size()}});
    }
    std::sort(intervals.begin(), intervals.end());
  }
  std::vector<const Interval*> latest;
  for (std::size_t agent = first; agent < agents.size(); ++agent) {
    for (Turn& turn : agents[agent].turns) {
      latest.clear();
      double last_start = 0;
      for (const std::vector<Interval>& intervals : by_agent) {
        const auto end = std::ranges::partition_point(
            intervals, [&](const Interval& other) { return other.is_before(turn.start * 1000); });
        if (end != intervals.begin() && intervals.front().index.agent != agent) {
          last_start = std::max(last_start, latest.emplace_back(&*std::prev(end))->start);
        }
      }
      for (const Interval* other : latest) {
        if (!other->is_before(last_start)) {
          turn.after.push_back(other->index);
        }
      }
    }
  }
}

}  // namespace infersweep::traces
