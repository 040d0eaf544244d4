#pragma once

// A Weka trace as it is replayed: a main agent and its sub-agents, each a sequence of turns. Times
// are seconds from the trace's start.

#include <optional>
#include <string>
#include <vector>

#include "traces/recorded_trace.hpp"

namespace infersweep::traces {

struct TurnIndex {
  std::size_t agent = 0;
  std::size_t turn = 0;

  auto operator<=>(const TurnIndex&) const = default;
};

struct Turn {
  double start = 0;
  double seconds = 0;        ///< The recorded server took this long.
  double think_seconds = 0;  ///< They passed between the previous turn's reply and this turn.
  int input_tokens = 0;
  int output_tokens = 0;  ///< It is at least 1.

  // The prompt is the first blocks of the previous one, then new blocks, then filler tokens.
  std::size_t kept_blocks = 0;
  std::vector<BlockId> new_blocks;
  std::size_t assistant_blocks = 0;  ///< So many of the new blocks stand for the previous reply.

  // Of the request's recorded blocks, the first `seen_blocks` came earlier in the trace.
  int seen_blocks = 0;
  int recorded_blocks = 0;

  /// The recording shows these turns of sibling agents to have ended before this one began.
  std::vector<TurnIndex> after;
};

struct Agent {
  std::string name;
  std::size_t system_blocks = 0;  ///< The first prompt begins with a system message of so many.
  std::vector<Turn> turns;        ///< There is at least one.

  // These apply to a sub-agent, and count the main agent's turns.
  std::size_t spawn_turn = 0;
  std::optional<std::size_t> join_turn;  ///< That turn waits for it to end.
  double group_start = 0;  ///< The first of the sub-agents with the same two turns began then.
};

struct TracePlan {
  int block_tokens = 0;
  std::vector<Agent> agents;  ///< The first is the main one, and has the trace's id as its name.

  [[nodiscard]] const std::string& id() const { return agents.front().name; }

  /// Returns the most tokens that a prompt and its output have together.
  [[nodiscard]] int longest_context() const;
};

/// The plan holds only what each turn adds, so it is far smaller than the recording.
TracePlan plan_of(const RecordedTrace& trace);

}  // namespace infersweep::traces
