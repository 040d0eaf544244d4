#include "load/tree_prompts.hpp"

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "crypto/sha256.hpp"

namespace infersweep::load {

TreePrompts::TreePrompts(const traces::TracePlan& plan, const BlockText& text, std::uint64_t seed,
                         std::string_view play)
    : plan_(&plan),
      text_(&text),
      trace_seed_(random_bits(seed, stable_hash(plan.id()))),
      marker_(fmt::format(
          R"([rid:{}]\n\n)",
          sha256_of_text(fmt::format("{:x}:{}:{}", seed, play, plan.id())).substr(0, 12))) {}

std::uint64_t TreePrompts::session_of(std::size_t agent) const {
  return random_bits(stable_hash(marker_), agent);
}

void TreePrompts::append(std::string& body, traces::TurnIndex index) {
  traces::Context& context = contexts_.try_emplace(index.agent, *plan_, index.agent).first->second;
  context.move_to(index.turn);
  std::span<const traces::BlockId> blocks = context.blocks();
  bool is_marked = false;
  body += R"("messages":[)";
  for (const traces::Message& message : context.messages()) {
    body.append(R"({"role":")").append(message.role).append(R"(","content":")");
    if (std::string_view(message.role) == "user" && !std::exchange(is_marked, true)) {
      body += marker_;
    }
    for (const traces::BlockId block : blocks.first(message.blocks)) {
      const std::uint64_t key = random_bits(trace_seed_, block);
      text_->append(body, key, key, plan_->block_tokens);
    }
    blocks = blocks.subspan(message.blocks);
    if (&message == &context.messages().back()) {
      const std::uint64_t key = random_bits(random_bits(~trace_seed_, index.agent), index.turn);
      text_->append(body, key, key, context.filler_tokens());
    }
    body += R"("},)";
  }
  body.back() = ']';
}

}  // namespace infersweep::load
