// How a Weka trace becomes agents, turns and messages.

#include <random>
#include <set>

#include "core/ranges.hpp"
#include "json/json_files.hpp"
#include "load/lane.hpp"
#include "made_traces.hpp"
#include "support/catch.hpp"
#include "traces/context.hpp"
#include "traces/snapshot.hpp"

namespace infersweep::testing::traces_plans_test {
namespace {

using traces::TracePlan;

/// Returns a text such as "user 8, assistant 4, user 5", which counts tokens.
std::string messages_of(const TracePlan& plan, std::size_t agent, std::size_t turn) {
  traces::Context context(plan, agent);
  context.move_to(turn);
  std::vector<std::string> parts;
  for (const traces::Message& message : context.messages()) {
    const int filler = &message == &context.messages().back() ? context.filler_tokens() : 0;
    parts.push_back(
        fmt::format("{} {}", message.role, (message.blocks * plan.block_tokens) + filler));
  }
  return join(parts, ", ");
}

std::size_t agent_named(const TracePlan& plan, const std::string& name) {
  const auto found = std::ranges::find(plan.agents, name, &traces::Agent::name);
  INFO(name);
  REQUIRE(found != plan.agents.end());
  return found - plan.agents.begin();
}

/// Reads each of AgentX's reference traces once.
struct Goldens {
  fs::path folder;
  std::map<std::string, TracePlan> plans;

  const TracePlan& plan_of(const JsonField& line) {
    const std::string file = line["file"].string();
    if (!plans.contains(file)) {
      plans[file] = read_traces(folder / file).trees.at(0);
    }
    return plans[file];
  }
};

void check_links(const TracePlan& plan, traces::TurnIndex index, const JsonField& golden) {
  std::set<std::string> spawns;
  std::set<std::string> joins;
  for (const traces::Agent& other : std::span(plan.agents).subspan(1)) {
    if (index.agent == 0 && other.spawn_turn == index.turn) {
      spawns.insert(other.name);
    }
    if (index.agent == 0 && other.join_turn == index.turn) {
      joins.insert(other.name);
    }
  }
  CHECK(spawns == to_set(golden["spawns"].items(), &JsonField::string));
  CHECK(joins == to_set(golden["joins"].items(), &JsonField::string));
  CHECK(to_set(plan.agents[index.agent].turns[index.turn].after, [&](traces::TurnIndex other) {
          return fmt::format(R"(["{}",{}])", plan.agents[other.agent].name, other.turn);
        }) == to_set(golden["after"].items(), &JsonField::text));
}

TEST_CASE("every turn is planned as AgentX's harness plans it") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  Goldens goldens{data->parent_path() / "data/agentic"};
  const JsonRecords lines(goldens.folder / "plans.jsonl");
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const JsonField golden = lines.at(line);
    INFO(golden.text());
    const TracePlan& plan = goldens.plan_of(golden);
    const traces::TurnIndex index{agent_named(plan, golden["stream"].string()),
                                  static_cast<std::size_t>(golden["turn"].int32(0, 1 << 20))};
    const traces::Turn& turn = plan.agents[index.agent].turns.at(index.turn);
    CHECK(1000 * turn.start == Approx(golden["t_ms"].number(0, 1e12)).epsilon(0).margin(1e-3));
    CHECK(1000 * turn.think_seconds ==
          Approx(golden["delay_ms"].number_or(0, 0, 1e12)).epsilon(0).margin(1e-3));
    CHECK(turn.output_tokens == golden["max_tokens"].int32(1, 1 << 20));
    CHECK(turn.seen_blocks == golden["hit_blocks"].int32(0, 1 << 20));
    CHECK(turn.recorded_blocks == golden["total_blocks"].int32(0, 1 << 20));
    CHECK(messages_of(plan, index.agent, index.turn) ==
          join(to_vector(golden["messages"].items(),
                         [](const JsonField& pair) { return join(pair.plain_items(), " "); }),
               ", "));
    check_links(plan, index, golden);
  }
  std::size_t turns = 0;
  for (const auto& [file, plan] : goldens.plans) {
    for (const traces::Agent& agent : plan.agents) {
      turns += agent.turns.size();
    }
  }
  CHECK(turns == lines.size());
}

TEST_CASE("every lane starts where AgentX's harness starts it") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  Goldens goldens{data->parent_path() / "data/agentic"};
  const JsonRecords lines(goldens.folder / "snapshots.jsonl");
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const JsonField golden = lines.at(line);
    INFO(golden.text());
    const TracePlan& plan = goldens.plan_of(golden);
    const double time = traces::draw_start_time(plan, 42, golden["lane"].int32(0, 100));
    CHECK(1000 * time == Approx(golden["t_star_ms"].number(0, 1e12)).epsilon(1e-12));

    std::set<traces::TurnIndex> primers;
    std::map<traces::TurnIndex, double> free_turns;
    for (const JsonField& stream : golden["streams"].items()) {
      const std::size_t agent = agent_named(plan, stream["stream"].string());
      if (stream["primer_turn"].present()) {
        primers.emplace(agent, stream["primer_turn"].int32(0, 1 << 20));
      }
      const traces::TurnIndex next(agent, stream["next_turn"].int32(0, 1 << 20));
      CHECK(traces::snapshot_at(plan, time).at(agent).next_turn == next.turn);
      if (!stream["waits_for_children"].boolean()) {
        free_turns[next] = stream["offset_ms"].number(0, 1e12);
      }
    }
    load::Lane lane = load::Lane::resuming(plan, time);
    CHECK(to_set(lane.primers(), std::identity()) == primers);
    // With no reply, just the turns that wait for no other agent come due.
    lane.restart_clock(1);
    std::size_t started = 0;
    for (double due = 0; std::isfinite(due = lane.next_due());) {
      const traces::TurnIndex index = lane.start_next(due);
      if (free_turns.contains(index)) {
        CHECK(1000 * due == Approx(free_turns[index]).epsilon(0).margin(1e-3));
        ++started;
      } else {
        CHECK((index.agent > 0 && index.turn == 0));  // A turn in flight has spawned it.
      }
    }
    CHECK(started + std::ranges::count_if(
                        free_turns,
                        [&](const auto& entry) {
                          const auto& after =
                              plan.agents[entry.first.agent].turns[entry.first.turn].after;
                          return std::ranges::any_of(after, [&](traces::TurnIndex other) {
                            return traces::snapshot_at(plan, time)[other.agent].next_turn <=
                                   other.turn;
                          });
                        }) ==
          free_turns.size());
  }
}

TEST_CASE("the start of a lane is NumPy's draw") {
  // default_rng(int.from_bytes(sha256(b"42:t:3").digest()[:8])).uniform(25, 75), in NumPy 2.
  const TracePlan plan =
      plans_of(trace_json("t", {request_json(0, 1, {1}), request_json(100, 1, {1, 2})})).at(0);
  CHECK(traces::draw_start_time(plan, 42, 3) == Approx(30.767001961343567).epsilon(1e-12));
}

TEST_CASE("a turn keeps what it shares with the last, and stands in for the reply") {
  const TracePlan plan =
      plans_of(trace_json("t",
                          {MadeRequest{0, 1, {1, 2, 3}, 5, 2}.json(),
                           MadeRequest{3, 1, {1, 2, 3, 4, 5, 6}, 40, 3}.json(),
                           MadeRequest{4, 1, {1, 2, 3, 4, 5, 6, 7, 8, 9}, 0, 0}.json(),
                           MadeRequest{9, 1, {1, 2, 3, 4, 5, 6, 7, 8}, 4, 0}.json(),
                           MadeRequest{12, 1, {1, 20, 21}, 4, 1}.json()},
                          R"("tool_tokens":2,"system_tokens":1,)"))
          .at(0);
  REQUIRE(plan.agents.size() == 1);  // The last two turns are compactions.
  CHECK(messages_of(plan, 0, 0) == "system 4, user 10");
  CHECK(messages_of(plan, 0, 1) == "system 4, user 8, assistant 8, user 7");
  // The reply would take all three new blocks, but the next turn ends in the second of them.
  CHECK(messages_of(plan, 0, 2) == "system 4, user 8, assistant 8, user 4, assistant 4, user 8");
  CHECK(messages_of(plan, 0, 3) == "system 4, user 8, assistant 8, user 4, assistant 4, user 4");
  CHECK(messages_of(plan, 0, 4) == "system 4, user 9");
  const std::vector<traces::Turn>& turns = plan.agents[0].turns;
  CHECK(to_vector(turns, &traces::Turn::think_seconds) == std::vector<double>{0, 2, 0, 4, 2});
  CHECK(to_vector(turns, &traces::Turn::seen_blocks) == std::vector{0, 3, 6, 8, 1});
  CHECK(turns[2].output_tokens == 1);
}

TEST_CASE("agents that were recorded as one list are told apart") {
  const TracePlan plan =
      plans_of(
          trace_json(
              "t", {MadeRequest{0, 0.1, {90}, 8, 1, "small"}.json(), request_json(1, 1, {1, 2, 3}),
                    request_json(3, 2, {1, 2, 10}), request_json(3.5, 1, {1, 2, 3, 4}),
                    request_json(5, 1, {1, 2, 10, 11}), request_json(7, 1, {1, 2, 3, 4, 5})}))
          .at(0);
  REQUIRE(to_vector(plan.agents, &traces::Agent::name) ==
          std::vector<std::string>{"t", "t::fa:000"});
  CHECK(to_vector(plan.agents[0].turns, &traces::Turn::start) == std::vector<double>{0, 1, 3.5, 7});
  CHECK(plan.agents[1].spawn_turn == 1);
  CHECK(plan.agents[1].join_turn == 3);
  CHECK(plan.agents[1].turns[1].after == std::vector<traces::TurnIndex>{{0, 2}});
}

TEST_CASE("any trace is played whole, and each prompt has its recorded length and blocks") {
  std::mt19937 random(GENERATE(1, 2, 3, 4));
  const auto draw = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  for (int round = 0; round < 40; ++round) {
    std::vector<std::vector<int>> prompts = {{}};
    std::multiset<int> lengths;
    int next_block = 0;
    const auto make_request = [&] {
      std::vector<int> blocks = prompts[draw(static_cast<int>(prompts.size()) - 1)];
      blocks.resize(std::max(0, static_cast<int>(blocks.size()) - (draw(2) == 0 ? draw(3) : 0)));
      std::generate_n(std::back_inserter(blocks), draw(3), [&] { return next_block++; });
      // The times after the first are in no order, and the last block may be partly used.
      const MadeRequest request{lengths.empty() ? 0 : draw(20) / 2.0,
                                draw(4) / 2.0,
                                blocks,
                                draw(12),
                                blocks.empty() ? 1 : draw(6) - 2,
                                draw(5) == 0 ? "other" : "m"};
      lengths.insert((static_cast<int>(blocks.size()) * made_block_tokens) + request.filler_tokens);
      prompts.push_back(blocks);
      return request.json();
    };
    std::vector<std::string> entries = {make_request()};
    for (int entry = draw(12); entry > 0; --entry) {
      entries.push_back(draw(4) > 0 ? make_request()
                                    : sub_agent_json(std::to_string(entry), draw(10),
                                                     {make_request(), make_request()}));
    }
    const std::string text = trace_json("t", entries, R"("system_tokens":5,)");
    INFO(text);
    const TracePlan plan = plans_of(text).at(0);
    std::multiset<int> played;
    std::vector<std::size_t> in_flight;
    load::Lane lane(plan, 0);
    for (double now = 0; !lane.has_ended(); now += 0.25) {
      REQUIRE(now < 1000);
      while (lane.next_due() <= now) {
        const auto [agent, turn] = lane.start_next(now);
        traces::Context context(plan, agent);
        context.move_to(turn);
        played.insert((static_cast<int>(context.blocks().size()) * made_block_tokens) +
                      context.filler_tokens());
        CHECK(std::ranges::any_of(prompts, [&](const std::vector<int>& recorded) {
          return std::ranges::mismatch(context.blocks(), recorded, [](auto one, auto other) {
                   return std::cmp_equal(one, other);
                 }).in1 == context.blocks().end();
        }));
        in_flight.push_back(agent);
      }
      if (!in_flight.empty()) {
        std::swap(in_flight.back(), in_flight[draw(static_cast<int>(in_flight.size()) - 1)]);
        lane.finish(in_flight.back(), now);
        in_flight.pop_back();
      }
    }
    CHECK(played == lengths);
  }
}

}  // namespace
}  // namespace infersweep::testing::traces_plans_test
