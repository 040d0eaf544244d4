#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "load/block_text.hpp"
#include "traces/context.hpp"

namespace infersweep::load {

/// Writes the prompts of one play of a trace.
class TreePrompts {
 public:
  /// The plan and the text must outlive it. Plays with one `seed` share the text of their blocks,
  /// so only a system message can be cached across them: the marker, which `play` decides, begins
  /// the first user message.
  TreePrompts(const traces::TracePlan& plan, const BlockText& text, std::uint64_t seed,
              std::string_view play);

  /// Appends the member "messages". An agent's turns must come in order.
  void append(std::string& body, traces::TurnIndex index);

  /// Frees what it holds for an agent that has ended.
  void forget(std::size_t agent) { contexts_.erase(agent); }

  /// Returns random bits that are the same for all of the agent's turns in this play.
  [[nodiscard]] std::uint64_t session_of(std::size_t agent) const;

 private:
  const traces::TracePlan* plan_;
  const BlockText* text_;
  std::uint64_t trace_seed_;
  std::string marker_;  ///< It is JSON text.
  std::map<std::size_t, traces::Context> contexts_;
};

}  // namespace infersweep::load
