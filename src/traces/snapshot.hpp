#pragma once

// A lane begins in the middle of its first trace, so that a short measurement meets long contexts.

#include <cstdint>
#include <vector>

#include "traces/trace_plan.hpp"

namespace infersweep::traces {

/// Draws a time from the middle half of the trace. It is the one that AgentX draws with that seed.
double draw_start_time(const TracePlan& plan, std::uint32_t seed, std::size_t lane);

struct AgentProgress {
  bool is_spawned = false;
  std::size_t next_turn = 0;  ///< It is the number of its turns if the agent has ended.
};

/// Returns how far each agent had come at that time of the recording.
std::vector<AgentProgress> snapshot_at(const TracePlan& plan, double time);

}  // namespace infersweep::traces
