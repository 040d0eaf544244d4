#pragma once

#include <span>
#include <vector>

#include "traces/trace_plan.hpp"

namespace infersweep::traces {

struct Message {
  const char* role = "user";
  std::size_t blocks = 0;
};

/// The prompt of one agent's current turn, as block ids. It moves on a turn at a time, so a replay
/// holds one prompt for each live agent and never any text.
class Context {
 public:
  /// The plan must outlive it.
  Context(const TracePlan& plan, std::size_t agent);

  /// `turn` must not be before the current one.
  void move_to(std::size_t turn);

  /// The messages divide the blocks among them. At least one is the user's.
  [[nodiscard]] std::span<const Message> messages() const { return messages_; }
  [[nodiscard]] std::span<const BlockId> blocks() const { return blocks_; }

  /// The last message ends in this many tokens that no other prompt has.
  [[nodiscard]] int filler_tokens() const { return filler_tokens_; }

 private:
  void advance();
  void cut_to(std::size_t blocks);
  [[nodiscard]] bool has_user_message() const;

  const Agent* agent_;
  int block_tokens_;
  std::size_t next_turn_ = 0;
  std::vector<Message> messages_;
  std::vector<BlockId> blocks_;
  int filler_tokens_ = 0;
};

}  // namespace infersweep::traces
