#include "traces/context.hpp"

#include <string_view>

namespace infersweep::traces {

Context::Context(const TracePlan& plan, std::size_t agent)
    : agent_(&plan.agents.at(agent)), block_tokens_(plan.block_tokens) {}

void Context::move_to(std::size_t turn) {
  while (next_turn_ <= turn) {
    advance();
  }
}

bool Context::has_user_message() const {
  return std::ranges::any_of(
      messages_, [](const Message& message) { return std::string_view(message.role) == "user"; });
}

void Context::cut_to(std::size_t blocks) {
  std::size_t excess = blocks_.size() - blocks;
  while (!messages_.empty() && messages_.back().blocks <= excess) {
    excess -= messages_.back().blocks;
    messages_.pop_back();
  }
  if (excess > 0) {
    messages_.back().blocks -= excess;
  }
  blocks_.resize(blocks);
}

void Context::advance() {
  const Turn& turn = agent_->turns.at(next_turn_);
  cut_to(turn.kept_blocks);
  blocks_.insert(blocks_.end(), turn.new_blocks.begin(), turn.new_blocks.end());
  filler_tokens_ = turn.input_tokens - (static_cast<int>(blocks_.size()) * block_tokens_);

  const Message opening =
      next_turn_++ == 0 ? Message{"system", agent_->system_blocks}
                        : Message{"assistant", has_user_message() ? turn.assistant_blocks : 0};
  if (opening.blocks > 0) {
    messages_.push_back(opening);
  }
  const std::size_t rest = turn.new_blocks.size() - opening.blocks;
  if (rest > 0 || filler_tokens_ > 0 || !has_user_message()) {
    messages_.push_back({"user", rest});
  }
}

}  // namespace infersweep::traces
