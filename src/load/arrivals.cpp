#include "load/arrivals.hpp"

#include "core/numbers.hpp"
#include "load/request_body.hpp"

namespace infersweep::load {
namespace {

std::vector<Request> schedule(std::span<const traces::MooncakeRequest> trace, bool as_text,
                              const LoadOptions& options) {
  const int most = options.prompts ? options.number_of(*options.prompts) : max_requests;
  std::vector<Request> requests;
  std::vector<bool> seen;
  for (const traces::MooncakeRequest& recorded : trace) {
    const double time =
        (recorded.milliseconds - trace.front().milliseconds) / 1000 / options.replay.speed;
    if (std::ssize(requests) == most || time >= options.replay.duration.value_or(never)) {
      break;
    }
    TraceTurn turn{.recorded_blocks = static_cast<int>(recorded.blocks.size())};
    bool is_leading = true;
    for (const traces::MooncakeBlock& block : recorded.blocks) {
      seen.resize(std::max<std::size_t>(seen.size(), block.id + 1));
      is_leading = is_leading && seen[block.id];
      turn.seen_blocks += is_leading ? 1 : 0;
      seen[block.id] = true;
    }
    requests.push_back({.input_tokens = recorded.input_tokens,
                        .output_tokens = recorded.output_tokens,
                        .input_is_exact = !as_text,  // The server may add a start or a template.
                        .scheduled = time,
                        .turn = turn});
  }
  return requests;
}

}  // namespace

RequestBatch batch_of_arrivals(std::span<const traces::MooncakeRequest> trace,
                               const BlockText& text, bool as_text, const Server& server,
                               const LoadOptions& options, std::uint64_t seed) {
  const std::string_view head = server.chat ? R"("messages":[{"role":"user","content":")"
                                : as_text   ? R"("prompt":")"
                                            : R"("prompt":[)";
  const std::string_view tail = server.chat ? R"("}]})" : as_text ? R"("})" : "]}";
  const int block_tokens = options.replay.block_tokens.value_or(mooncake_block_tokens);
  const auto body_of = [=, &text, writer = BodyWriter(server, options)](std::size_t index) {
    const traces::MooncakeRequest& recorded = trace[index];
    std::string body = writer.opening(recorded.output_tokens, index, 0).append(head);
    int left = recorded.input_tokens;
    for (const traces::MooncakeBlock& block : recorded.blocks) {
      // Blocks that follow the same one differ from their first token on, by their ranks.
      text.append(body, random_bits(seed, block.id), (seed >> 1U) + block.rank,
                  std::min(left, block_tokens));
      left -= block_tokens;
    }
    if (!as_text) {
      body.pop_back();  // No comma may end a list.
    }
    body += tail;
    return body;
  };
  return {.requests = schedule(trace, as_text, options), .body_of = body_of};
}

}  // namespace infersweep::load
