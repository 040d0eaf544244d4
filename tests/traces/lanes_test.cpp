// The pacing of a Weka replay, on a clock that the test moves.

#include <set>

#include "core/ranges.hpp"
#include "load/lane_source.hpp"
#include "made_traces.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::traces_lanes_test {
namespace {

using Phase = load::LaneSource::Phase;

/// Plays a lane against a server that takes one second, and returns when each turn was sent.
std::string timetable_of(const traces::TracePlan& plan) {
  load::Lane lane(plan, 0);
  std::multimap<double, std::size_t> replies;
  std::vector<std::string> times;
  while (!lane.has_ended()) {
    if (const double due = lane.next_due(); replies.empty() || due < replies.begin()->first) {
      const auto [agent, turn] = lane.start_next(due);
      replies.emplace(due + 1, agent);
      times.push_back(fmt::format("{}/{}@{:g}", plan.agents[agent].name, turn, due));
    } else {
      const auto reply = replies.extract(replies.begin());
      lane.finish(reply.mapped(), reply.key());
    }
  }
  return join(times, " ");
}

TEST_CASE("sub-agents start when their turn returns, and a later turn waits for them") {
  const std::string trace = trace_json(
      "t",
      {request_json(0, 5, {1}),
       sub_agent_json("a", 8, {request_json(8, 0.1, {5}), request_json(8.1, 0.1, {5, 6})}),
       sub_agent_json("b", 8.5, {request_json(0, 0.1, {7})}), request_json(9, 1, {1, 2}),
       sub_agent_json("c", 9.5, {request_json(9.5, 100, {8})}), request_json(10, 1, {1, 2, 3})});
  // The second turn thinks for 4 s, and c began half a second into it and is never waited for.
  CHECK(timetable_of(plans_of(trace).at(0)) ==
        "t/0@0 t::sa:a/0@1 t::sa:b/0@1.5 t::sa:a/1@2 t/1@5 t::sa:c/0@5.5 t/2@6");
  const std::string quick = trace_json(
      "t", {request_json(0, 5, {1}),
            sub_agent_json("a", 5, {request_json(5, 0, {5}), request_json(5.5, 0, {5, 6})}),
            request_json(5.5, 1, {1, 2})});
  CHECK(timetable_of(plans_of(quick).at(0)) == "t/0@0 t::sa:a/0@1 t::sa:a/1@2.5 t/1@3.5");
}

struct Sent {
  double time = 0;
  load::Outgoing outgoing;

  [[nodiscard]] const load::TraceTurn& turn() const { return outgoing.request.turn.value(); }
  [[nodiscard]] std::string marker() const {
    return outgoing.body.substr(outgoing.body.find("[rid:"), 18);
  }
};

struct Replay {
  std::vector<traces::TracePlan> plans;
  LoadOptions options;
  std::function<std::string(const Sent&)> error_for = [](const Sent&) { return ""; };
  std::string reason;
  std::optional<load::LaneSource> source;

  /// The server takes one second for each reply.
  std::vector<Sent> play(Phase phase) {
    if (!source) {
      source.emplace(plans, load::BlockText({" a", " b", " c"}), load::Server{.model = "m"},
                     options, 1);
    }
    source->begin(phase);
    std::vector<Sent> sent;
    std::size_t answered = 0;
    for (double now = 0; reason.empty();) {
      const double due = source->has_more(now) ? source->next_due() : never;
      if (answered < sent.size() && sent[answered].time + 1 <= due) {
        const Sent& oldest = sent[answered++];
        now = oldest.time + 1;
        reason =
            source->note_end(oldest.outgoing.number, {.ended = now, .error = error_for(oldest)});
      } else if (std::isfinite(due)) {
        now = std::max(now, due);
        sent.push_back({now, source->take(now).value()});
      } else {
        break;
      }
    }
    CHECK(source->take_records().size() == sent.size());
    return sent;
  }
};

/// Each turn takes a second and adds a block, and they begin `gap` seconds apart.
std::string even_trace(const std::string& id, int turns, double gap) {
  std::vector<std::string> requests;
  std::vector<int> blocks;
  for (int turn = 0; turn < turns; ++turn) {
    blocks.push_back(turn);
    requests.push_back(request_json(turn * gap, 1, blocks));
  }
  return trace_json(id, requests);
}

TEST_CASE("a lane is primed, warms up without pauses, and goes on under the same marker") {
  Replay replay{plans_of(even_trace("one", 20, 4) + even_trace("two", 20, 4)),
                {.seed = 42, .warm_ups = {3, true}, .concurrency = 1, .replay = {.duration = 100}}};
  const std::vector<Sent> primed = replay.play(Phase::priming);
  REQUIRE(primed.size() == 1);
  const int first = primed[0].turn().number;
  CHECK((first >= 4 && first <= 14));

  const std::vector<Sent> warm = replay.play(Phase::warming_up);
  CHECK(to_vector(warm, &Sent::time) == std::vector<double>{0, 1, 2});
  CHECK(warm.back().turn().number == first + 3);
  CHECK(warm.back().outgoing.request.output_tokens == 1);

  const std::vector<Sent> measured = replay.play(Phase::measuring);
  CHECK(measured[0].time == 0);
  CHECK(measured[0].turn().number == first + 4);
  CHECK(measured[0].outgoing.request.output_tokens == 4);
  CHECK(measured[0].marker() == primed[0].marker());
  CHECK(measured[0].outgoing.headers.at(1) == primed[0].outgoing.headers.at(1));
  CHECK(measured[1].time == Approx(4));
  CHECK((measured.back().time > 96 && measured.back().time < 100));

  // The next trace begins at its first turn as soon as this one has ended.
  const std::size_t next = 20 - (first + 4);
  CHECK(measured.at(next).turn().agent == "two");
  CHECK(measured[next].turn().number == 0);
  CHECK(measured[next].time == Approx(measured[next - 1].time + 1));
  CHECK(measured[next].marker() != measured[0].marker());
}

TEST_CASE("no two plays of a trace have one marker") {
  Replay replay{plans_of(even_trace("one", 2, 1)), {.concurrency = 3, .replay = {.duration = 20}}};
  std::multiset<std::string> openings;
  for (const Sent& sent : replay.play(Phase::measuring)) {
    if (sent.turn().number == 0) {
      openings.insert(sent.marker());
    }
  }
  CHECK(openings.size() == 30);
  CHECK(to_set(openings, std::identity()).size() == 30);
}

TEST_CASE("long pauses are cut to the idle limits, and divided by the speed") {
  const auto times = [](const ReplayOptions& pacing) {
    Replay replay{plans_of(even_trace("one", 40, 1001)), {.concurrency = 1, .replay = pacing}};
    return to_vector(replay.play(Phase::measuring),
                     [](const Sent& sent) { return std::round(sent.time); });
  };
  CHECK(times({.duration = 30}) == std::vector<double>{0, 11, 22});
  CHECK(times({.duration = 700, .idle_limit = 5000}) == std::vector<double>{0, 301, 602});
  CHECK(times({.duration = 10, .speed = 500}) == std::vector<double>{0, 3, 6, 9});

  // A busy lane keeps the server from being idle, so the other has its own limit alone.
  Replay both{plans_of(even_trace("slow", 40, 1001) + even_trace("busy", 4000, 1)),
              {.concurrency = 2, .replay = {.duration = 700}}};
  std::vector<Sent> slow = both.play(Phase::measuring);
  std::erase_if(slow, [](const Sent& sent) { return sent.turn().agent != "slow"; });
  REQUIRE(slow.size() >= 2);
  CHECK(slow[1].time - slow[0].time == Approx(301));
}

TEST_CASE("an overflow ends its agent, and a failure does not") {
  Replay replay{plans_of(even_trace("one", 8, 1)),
                {.concurrency = 1, .replay = {.duration = 30}, .tolerances = {.failures = 0.5}}};
  replay.error_for = [](const Sent& sent) {
    const int turn = sent.turn().number;
    return turn == 1 ? "HTTP 500" : turn == 7 || turn == 6 ? "HTTP 400: Prompt is too long" : "";
  };
  const auto turns =
      to_set(replay.play(Phase::measuring), [](const Sent& sent) { return sent.turn().number; });
  CHECK(turns == std::set{0, 1, 2, 3, 4, 5, 6});
  CHECK(replay.reason.empty());
}

TEST_CASE("a replay stops early if its requests fail") {
  const auto stop = [](Phase phase, const std::string& error) {
    Replay replay{plans_of(even_trace("one", 8, 1)), {.concurrency = 1}};
    replay.error_for = [&](const Sent&) { return error; };
    CHECK(replay.play(phase).size() <= 11);
    return replay.reason;
  };
  CHECK(stop(Phase::priming, "HTTP 500") == "a main agent's request failed: HTTP 500");
  CHECK(stop(Phase::measuring, "HTTP 500") == "too many requests failed");
  CHECK(stop(Phase::measuring, "maximum context length") == "no request fits the server's context");
}

}  // namespace
}  // namespace infersweep::testing::traces_lanes_test
