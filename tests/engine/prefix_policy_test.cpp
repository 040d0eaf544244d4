// What the prefix cache keeps, finds and evicts, on a model without tensors.

#include <rapidcheck.h>

#include "core/numbers.hpp"
#include "peers/prefix_index.hpp"
#include "scheduler/placement.hpp"
#include "support/catch.hpp"
#include "support/conversations.hpp"
#include "support/hashing_executor.hpp"

namespace infersweep::testing::engine_prefix_policy_test {
namespace {

using executor::Limits;
using scheduler::Statistics;
using Rounds = std::vector<std::vector<Prompt>>;

/// With any snapshots, the model has recurrent state.
Limits roomy(int snapshots) {
  return {.vocabulary = 400,
          .max_length = 1 << 20,
          .max_sequences = 8,
          .max_step_tokens = 256,
          .page_tokens = 64,
          .pages = 4000,
          .caches_prefixes = 1,
          .snapshots = snapshots,
          .slot_bytes = static_cast<std::uint64_t>(snapshots)};
}

Statistics statistics_of(const Limits& limits, const Rounds& rounds, int max_tokens = 3) {
  HashingExecutor executor(limits);
  return serve_rounds(executor, rounds, max_tokens).statistics;
}

Prompt seeded_prompt(std::uint64_t seed, int tokens, Prompt start = {}) {
  for (int index = 0; index < tokens; ++index) {
    start.push_back(static_cast<int>(random_bits(seed, index) % 400));
  }
  return start;
}

Limits random_limits(bool is_recurrent, int longest) {
  using rc::gen::inRange;
  const auto any = [](int lowest, int end) { return *rc::gen::resize(100, inRange(lowest, end)); };
  Limits limits{.vocabulary = 3,
                .max_length = longest,
                .groups = any(1, 3),
                .max_sequences = any(1, 6),
                .max_step_tokens = any(3, 40),
                .page_tokens = any(2, 9),
                .draft_tokens = any(0, 3),
                .caches_prefixes = 1,
                .snapshots = is_recurrent ? any(1, 8) : 0,
                .host_pages = any(0, 2) * any(1, 40),
                .slot_bytes = is_recurrent ? 1U : 0U};
  limits.pages = divide_up(longest + 2 * limits.draft_tokens, limits.page_tokens) + any(0, 20);
  limits.host_snapshots = is_recurrent && limits.host_pages > 0 ? any(1, 8) : 0;
  return limits;
}

/// Sends prompts at random moments, straight to an engine or through a prefill worker, and aborts
/// some. The others must get the output of an engine that caches nothing.
void serve_under_pressure(Statistics& totals) {
  constexpr int max_tokens = 12;
  const std::uint64_t seed = *rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>());
  std::vector<Prompt> prompts;
  int longest = 0;
  for (const auto& round : make_rounds({seed, 3, 5, 60, 20, 6, 3})) {
    for (const Prompt& prompt : round) {
      prompts.push_back(prompt);
      longest = std::max(longest, static_cast<int>(prompt.size()) + max_tokens);
    }
  }
  const bool is_recurrent = seed % 2 == 0;
  const Limits limits = random_limits(is_recurrent, longest);
  Limits plain = limits;
  plain.caches_prefixes = plain.snapshots = plain.draft_tokens = 0;
  HashingExecutor reference(plain);
  const std::vector<Output> expected = serve_rounds(reference, {prompts}, max_tokens).outputs;

  HashingExecutor prefill_executor(limits);
  HashingExecutor executor(limits);
  scheduler::Engine prefiller(prefill_executor);
  std::vector<std::pair<std::uint64_t, scheduler::TokenEvent>> prefilled;
  scheduler::Engine engine(
      executor, [&](std::uint64_t id, const std::string&, scheduler::Generation generation) {
        generation.on_event = [&, id](const auto& event) { prefilled.emplace_back(id, event); };
        prefiller.add(id, std::move(generation));
        return [&, id] { prefiller.abort(id); };
      });

  std::vector<Output> outputs(prompts.size());
  std::vector<bool> is_aborted(prompts.size());
  std::uint64_t reused = 0;
  for (std::size_t step = 0, sent = 0; sent < prompts.size() || !engine.idle(); ++step) {
    RC_ASSERT(step < 100'000U);
    const std::uint64_t chance = random_bits(seed, step);
    if (sent < prompts.size() && chance % 4 == 0) {
      const auto on_event = [&, sent](const scheduler::TokenEvent& event) {
        outputs[sent].emplace_back(event.sample.chosen.token, event.sample.chosen.logprob);
        reused += event.reused.all();
      };
      engine.add(sent, {.prompt = prompts[sent],
                        .max_tokens = max_tokens,
                        .prefiller = chance % 3 == 0 ? "elsewhere" : "",
                        .on_event = on_event});
      ++sent;
    } else if (sent > 0 && chance % 31 == 0) {
      is_aborted[chance % sent] = true;
      engine.abort(chance % sent);
    }
    engine.step();
    prefiller.step();
    for (const auto& [id, event] : std::exchange(prefilled, {})) {
      engine.take_prefill(id, event);
    }
  }
  for (std::size_t id = 0; id < prompts.size(); ++id) {
    RC_ASSERT(is_aborted[id] || outputs[id] == expected[id]);
  }
  const Statistics statistics = engine.statistics();
  RC_ASSERT(statistics.used_pages + prefiller.statistics().used_pages == 0);
  RC_ASSERT(statistics.reused_tokens() == reused);
  totals.preemptions += statistics.preemptions;
  totals.accepted_drafts += statistics.accepted_drafts;
  totals.cached_device_tokens += statistics.cached_device_tokens;
  totals.cached_host_tokens += statistics.cached_host_tokens;
}

TEST_CASE("eviction and preemption and hand-overs never give a sequence a wrong page or state") {
  Statistics totals;
  CHECK(rc::check([&] { serve_under_pressure(totals); }));
  CHECK(std::min({totals.preemptions, totals.accepted_drafts, totals.cached_device_tokens,
                  totals.cached_host_tokens}) > 0);
}

TEST_CASE("agentic traffic gets within two points of the ideal hit rate") {
  const Rounds rounds =
      make_rounds({.sessions = 4, .turns = 20, .first_tokens = 2000, .turn_tokens = 800});
  for (const int page_tokens : {32, 64}) {
    const double ideal = ideal_hit_rate(rounds, page_tokens);
    for (const int snapshots : {0, 2000}) {
      for (const int groups : {1, 2}) {
        INFO(page_tokens << " tokens a page, " << snapshots << " snapshots, " << groups
                         << " groups");
        Limits limits = roomy(snapshots);
        limits.page_tokens = page_tokens;
        limits.groups = groups;
        const double rate = hit_rate(statistics_of(limits, rounds));
        CHECK(rate <= ideal);
        CHECK(rate > ideal - (snapshots == 0 && groups == 1 ? 1e-9 : 0.02));
      }
    }
  }
}

TEST_CASE("a host tier makes up for a small device") {
  const Rounds rounds =
      make_rounds({.sessions = 6, .turns = 8, .first_tokens = 2000, .turn_tokens = 500});
  for (const int snapshots : {0, 4}) {
    INFO(snapshots << " snapshots");
    Limits limits = roomy(snapshots);
    limits.pages = 120;
    const Statistics alone = statistics_of(limits, rounds);
    CHECK(hit_rate(alone) < 0.3);
    CHECK(alone.cached_host_tokens == 0);
    limits.host_pages = 2000;
    limits.host_snapshots = 200 * snapshots;
    const Statistics offloaded = statistics_of(limits, rounds);
    CHECK(hit_rate(offloaded) > ideal_hit_rate(rounds, 64) - 0.02);
    CHECK(offloaded.cached_host_tokens > offloaded.cached_device_tokens);
    CHECK(offloaded.used_host_bytes < offloaded.host_bytes);
  }
}

TEST_CASE("a long prompt's snapshots do not push out those that the next turns need") {
  Rounds rounds(3);
  for (int session = 0; session < 4; ++session) {
    const Prompt context = seeded_prompt(session, 3000);
    rounds[0].push_back(seeded_prompt(10 + session, 70, context));
    rounds[2].push_back(seeded_prompt(20 + session, 500, context));
  }
  rounds[1] = {seeded_prompt(30, 10'000)};
  CHECK(statistics_of(roomy(12), rounds).reused_tokens() == 4 * (3000 / 64 * 64));
}

TEST_CASE("prompts that arrive together compute a new prefix once") {
  const Prompt shared = seeded_prompt(0, 640);
  const Rounds rounds = {{seeded_prompt(1, 900, shared), seeded_prompt(2, 900, shared),
                          seeded_prompt(3, 900, shared)}};
  for (const int snapshots : {0, 100}) {
    Limits limits = roomy(snapshots);
    limits.max_step_tokens = 8192;
    CHECK(statistics_of(limits, rounds).reused_tokens() == 2 * shared.size());
  }
}

TEST_CASE("what a preempted sequence finds again is no cache hit") {
  Limits limits = roomy(0);
  limits.pages = 6;
  const Statistics statistics =
      statistics_of(limits, {{seeded_prompt(1, 190), seeded_prompt(2, 190)}}, 20);
  CHECK(statistics.preemptions > 0);
  CHECK(statistics.prompt_tokens == 380);
  CHECK(statistics.reused_tokens() == 0);
}

TEST_CASE("a turn on a million tokens takes two steps") {
  const Prompt context = seeded_prompt(0, 1'000'000);
  Rounds rounds = {{seeded_prompt(1, 70, context)}};
  Limits limits = roomy(16);
  limits.pages = 16'000;
  limits.max_step_tokens = 8192;
  const Statistics first = statistics_of(limits, rounds, 1);
  rounds.push_back({seeded_prompt(2, 4000, context)});
  const Statistics both = statistics_of(limits, rounds, 1);
  CHECK(both.reused_tokens() > context.size() - 200);
  CHECK(both.steps == first.steps + 2);
}

TEST_CASE("a prompt goes where its prefix is until that place is crowded") {
  const auto chosen = [](std::vector<scheduler::Candidate> candidates) {
    return scheduler::place(candidates, 1000);
  };
  CHECK(chosen({{.sequences = 2}, {.sequences = 1}}) == 1);
  CHECK(chosen({{.queued_tokens = 9}, {.queued_tokens = 8}}) == 1);
  CHECK(chosen({{.last_turn = 2}, {.last_turn = 1}}) == 1);
  CHECK(chosen({{}, {.cached_tokens = 960, .sequences = 7}}) == 1);
  CHECK(chosen({{}, {.cached_tokens = 960, .sequences = 8}}) == 0);
  CHECK(chosen({{.sequences = 100}, {.cached_tokens = 960, .sequences = 140}}) == 1);
  CHECK(chosen({{.sequences = 100}, {.cached_tokens = 960, .sequences = 160}}) == 0);
  CHECK(chosen({{}, {.cached_tokens = 960, .queued_tokens = 8000}}) == 0);
  CHECK(chosen({{}, {.cached_tokens = 576, .sequences = 1, .is_full = true}}) == 0);
  CHECK(chosen({{.sequences = 50}, {.cached_tokens = 960, .has_failed = true}}) == 0);
}

TEST_CASE("a router's index finds prefixes and forgets the oldest from their ends") {
  const auto marks = [](const Prompt& prompt) { return peers::mark_prefixes(prompt, 64); };
  const Prompt first = seeded_prompt(1, 640);
  peers::PrefixIndex index(1024);
  index.add(marks(first));
  CHECK(index.match(marks(seeded_prompt(2, 500, first))) == 640);
  CHECK(index.match(marks(seeded_prompt(2, 500, seeded_prompt(1, 200)))) == 192);
  CHECK(index.match(marks(seeded_prompt(2, 640))) == 0);
  index.add(marks(seeded_prompt(2, 640)));
  CHECK(index.match(marks(first)) == 384);

  const std::vector<peers::PrefixMark> long_marks = marks(Prompt(1'000'000));
  CHECK(long_marks.size() < 600);
  CHECK(long_marks.back().end > 1'000'000 / 64 * 63);

  std::vector<peers::PrefixMark> many(peers::PrefixIndex::most_marks + 5);
  for (int number = 0; number < std::ssize(many); ++number) {
    many[number] = {static_cast<std::uint64_t>(number), number + 1};
  }
  peers::PrefixIndex vast(std::int64_t{1} << 40U);
  vast.add(many);
  CHECK(vast.size() == peers::PrefixIndex::most_marks);
}

}  // namespace
}  // namespace infersweep::testing::engine_prefix_policy_test
