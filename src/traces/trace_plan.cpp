#include "traces/trace_plan.hpp"

#include <map>
#include <numeric>
#include <unordered_set>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "traces/barriers.hpp"
#include "traces/chains.hpp"

namespace infersweep::traces {
namespace {

/// A prompt must end in a user message. So if a later prompt is an earlier one cut short, the
/// assistant message that it would end in is shortened.
void keep_user_messages_last(std::vector<Turn>& turns, int block_tokens) {
  std::vector<std::size_t> authors;  // These turns have blocks in the prompt so far.
  for (std::size_t index = 0; index < turns.size(); ++index) {
    Turn& turn = turns[index];
    while (!authors.empty() && turns[authors.back()].kept_blocks >= turn.kept_blocks) {
      authors.pop_back();
    }
    if (!turn.new_blocks.empty()) {
      authors.push_back(index);
    }
    const std::size_t blocks = turn.kept_blocks + turn.new_blocks.size();
    if (!authors.empty() && std::cmp_equal(blocks * block_tokens, turn.input_tokens)) {
      Turn& author = turns[authors.back()];
      author.assistant_blocks = std::min(author.assistant_blocks, blocks - 1 - author.kept_blocks);
    }
  }
}

std::vector<Turn> turns_of(const Chain& chain, int block_tokens) {
  const auto whole_blocks = [&](const RecordedRequest& request) {
    return std::span(request.blocks)
        .first(std::min<std::size_t>(request.blocks.size(), request.input_tokens / block_tokens));
  };
  std::vector<Turn> turns;
  const RecordedRequest* previous = nullptr;
  for (const RecordedRequest* request : chain) {
    Turn& turn = turns.emplace_back(Turn{.start = request->start,
                                         .seconds = request->seconds,
                                         .input_tokens = request->input_tokens,
                                         .output_tokens = std::max(request->output_tokens, 1)});
    const std::span<const BlockId> blocks = whole_blocks(*request);
    if (previous != nullptr) {
      turn.think_seconds = std::max(0.0, request->start - previous->end());
      turn.kept_blocks = common_blocks(whole_blocks(*previous), blocks);
      turn.assistant_blocks = std::min<std::size_t>(
          divide_up(previous->output_tokens, block_tokens), blocks.size() - turn.kept_blocks);
    }
    const std::span<const BlockId> added = blocks.subspan(turn.kept_blocks);
    turn.new_blocks.assign(added.begin(), added.end());
    previous = request;
  }
  keep_user_messages_last(turns, block_tokens);
  return turns;
}

/// Returns "aux" for a single small or one-sided call, such as one that sums up a page, and "fa"
/// for a forked agent. These are AgentX's labels, and change nothing in the replay.
const char* label_of(const Chain& chain, const Chain& main) {
  constexpr int small_prompt = 16'384;
  constexpr int longest_summary = 4000;
  constexpr int least_reduction = 20;
  const RecordedRequest& first = *chain.front();
  const int longest = std::ranges::max(main, {}, &RecordedRequest::input_tokens)->input_tokens;
  const bool sums_up = first.output_tokens > 0 && first.output_tokens < longest_summary &&
                       first.input_tokens > least_reduction * first.output_tokens;
  const bool is_minor = first.model != main.front()->model || sums_up ||
                        first.input_tokens < std::max(small_prompt, longest / 10);
  return chain.size() == 1 && is_minor ? "aux" : "fa";
}

class Planner {
 public:
  explicit Planner(const RecordedTrace& trace) : plan_{.block_tokens = trace.block_tokens} {
    add_list(trace.top, trace.top.name, "::");
    const std::size_t top_agents = plan_.agents.size();
    Groups groups;
    for (const RequestList& list : trace.sub_agents) {
      const std::size_t first = plan_.agents.size();
      // A sub-agent with no turn of the main one before it has nothing to spawn it.
      if (!list.requests.empty() && last_turn_before(list.place)) {
        add_list(list, fmt::format("{}::sa:{}", trace.top.name, list.name), ":");
      }
      for (std::size_t agent = first; agent < plan_.agents.size(); ++agent) {
        attach(agent, list.place, list.start, list.end, groups);
      }
    }
    set_group_starts(std::exchange(groups, {}));
    for (std::size_t agent = 1; agent < top_agents; ++agent) {
      const Chain& chain = chains_[agent];
      attach(agent, chain.front()->place, chain.front()->start,
             std::ranges::max(chain, {}, &RecordedRequest::end)->end(), groups);
    }
    set_group_starts(groups);
    count_seen_blocks();
  }

  TracePlan take() { return std::move(plan_); }

 private:
  /// The keys are a spawning and a joining turn.
  using Groups =
      std::map<std::pair<std::size_t, std::optional<std::size_t>>, std::vector<std::size_t>>;

  void add_agent(std::string name, Chain chain, std::size_t system_blocks) {
    std::vector<Turn> turns = turns_of(chain, plan_.block_tokens);
    system_blocks = std::min(system_blocks, turns.front().new_blocks.size());
    plan_.agents.push_back({std::move(name), system_blocks, std::move(turns)});
    chains_.push_back(std::move(chain));
  }

  void add_list(const RequestList& list, const std::string& name, std::string_view separator) {
    const std::size_t first = plan_.agents.size();
    const Chains chains = split_into_chains(list.requests);
    const std::size_t system_blocks = divide_up(list.system_tokens, plan_.block_tokens);
    Chain main = chains.main;
    if (chains.preamble != nullptr) {
      main.insert(main.begin(), chains.preamble);
    }
    add_agent(name, std::move(main), system_blocks);
    const auto opening = std::ranges::find_if(
        chains.main, [](const RecordedRequest* request) { return !request->blocks.empty(); });
    for (const Chain& chain : chains.others) {
      const bool has_system =
          common_blocks((*opening)->blocks, chain.front()->blocks) >= system_blocks;
      add_agent(fmt::format("{}{}{}:{:03}", name, separator, label_of(chain, chains.main),
                            plan_.agents.size() - first - 1),
                chain, has_system ? system_blocks : 0);
    }
    add_barriers(plan_.agents, first);
    for (std::size_t agent = first; agent < plan_.agents.size(); ++agent) {
      list_places_.push_back(first == 0 ? std::nullopt : std::optional(list.place));
    }
  }

  [[nodiscard]] std::optional<std::size_t> last_turn_before(std::size_t place) const {
    const Chain& main = chains_.front();
    for (std::size_t turn = main.size(); turn-- > 0;) {
      if (main[turn]->place < place) {
        return turn;
      }
    }
    return std::nullopt;
  }

  void attach(std::size_t index, std::size_t place, double start, double end, Groups& groups) {
    const Chain& main = chains_.front();
    Agent& agent = plan_.agents[index];
    agent.spawn_turn = last_turn_before(place).value_or(0);
    agent.group_start = start;
    for (std::size_t turn = agent.spawn_turn + 1; turn < main.size() && !agent.join_turn; ++turn) {
      if (main[turn]->start + time_tolerance >= end) {
        agent.join_turn = turn;
      }
    }
    groups[{agent.spawn_turn, agent.join_turn}].push_back(index);
  }

  void set_group_starts(const Groups& groups) {
    for (const auto& [turns, members] : groups) {
      const double start = std::ranges::min(
          to_vector(members, [&](std::size_t agent) { return plan_.agents[agent].group_start; }));
      for (const std::size_t agent : members) {
        plan_.agents[agent].group_start = start;
      }
    }
  }

  void count_seen_blocks() {
    std::vector<std::tuple<double, std::size_t, TurnIndex>> order;
    for (std::size_t agent = 0; agent < chains_.size(); ++agent) {
      for (std::size_t turn = 0; turn < chains_[agent].size(); ++turn) {
        const RecordedRequest& request = *chains_[agent][turn];
        order.emplace_back(request.start, list_places_[agent].value_or(request.place),
                           TurnIndex{agent, turn});
      }
    }
    std::ranges::sort(order);
    std::unordered_set<BlockId> seen;
    std::vector<std::span<const BlockId>> latest(chains_.size());
    for (const auto& [start, place, index] : order) {
      const std::span<const BlockId> blocks = chains_[index.agent][index.turn]->blocks;
      // Most blocks repeat the agent's previous request, and need no look-up.
      std::size_t count = common_blocks(std::exchange(latest[index.agent], blocks), blocks);
      while (count < blocks.size() && seen.contains(blocks[count])) {
        ++count;
      }
      const std::span<const BlockId> rest = blocks.subspan(count);
      seen.insert(rest.begin(), rest.end());
      Turn& turn = plan_.agents[index.agent].turns[index.turn];
      turn.seen_blocks = static_cast<int>(count);
      turn.recorded_blocks = static_cast<int>(blocks.size());
    }
  }

  TracePlan plan_;

  // These have an item for each agent.
  std::vector<Chain> chains_;
  std::vector<std::optional<std::size_t>> list_places_;  ///< A top-level chain has none.
};

}  // namespace

int TracePlan::longest_context() const {
  int longest = 0;
  for (const Agent& agent : agents) {
    for (const Turn& turn : agent.turns) {
      longest = std::max(longest, turn.input_tokens + turn.output_tokens);
    }
  }
  return longest;
}

TracePlan plan_of(const RecordedTrace& trace) {
  return Planner(trace).take();
}

}  // namespace infersweep::traces
