#include "scheduler/scheduler.hpp"

#include <list>
#include <set>

#include <rapidcheck.h>

#include "core/numbers.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::engine_scheduler_test {
namespace {

using namespace scheduler;

struct Client {
  Sequence sequence;
  int final_length;
};

void check_step(const Limits& limits, const Scheduler& scheduler, std::span<const Slice> step,
                const std::list<Client>& clients) {
  RC_ASSERT(!step.empty());
  RC_ASSERT(scheduler.running() <= limits.max_sequences);
  int tokens = 0;
  for (const Slice& slice : step) {
    const Sequence& sequence = *slice.sequence;
    RC_ASSERT(slice.count > 0);
    RC_ASSERT(sequence.cached + slice.count <= std::ssize(sequence.tokens));
    RC_ASSERT(sequence.cached + slice.count <= std::ssize(sequence.pages) * limits.page_tokens);
    tokens += slice.count;
  }
  RC_ASSERT(tokens <= limits.max_step_tokens);

  std::set<int> held;
  for (const Client& client : clients) {
    for (const int page : client.sequence.pages) {
      RC_ASSERT(page >= 0 && page < limits.pages);
      RC_ASSERT(held.insert(page).second);
    }
  }
  RC_ASSERT(std::ssize(held) + scheduler.free_pages() == limits.pages);
}

void serve_random_clients() {
  const Limits limits{.max_sequences = *rc::gen::inRange(1, 8),
                      .max_step_tokens = *rc::gen::inRange(1, 40),
                      .page_tokens = *rc::gen::inRange(2, 9),
                      .pages = *rc::gen::inRange(1, 20)};
  Scheduler scheduler(limits);
  std::list<Client> clients;
  int arrivals = *rc::gen::inRange(1, 20);
  for (int steps = 0; arrivals > 0 || !clients.empty(); ++steps) {
    RC_ASSERT(steps < 100'000);
    if (arrivals > 0 && (clients.empty() || *rc::gen::arbitrary<bool>())) {
      const int final_length = *rc::gen::inRange(2, limits.pages * limits.page_tokens + 1);
      const std::vector<std::int32_t> prompt(*rc::gen::inRange(1, final_length));
      clients.push_back({{static_cast<std::uint64_t>(arrivals--), prompt}, final_length});
      scheduler.add(clients.back().sequence);
    }
    const std::span<const Slice> step = scheduler.schedule();
    check_step(limits, scheduler, step, clients);
    for (const Slice& slice : step) {
      const bool extends = slice.reaches_end();
      slice.sequence->cached += slice.count;
      slice.sequence->tokens.resize(slice.sequence->tokens.size() + (extends ? 1 : 0));
    }
    clients.remove_if([&](Client& client) {
      const bool hangs_up = random_bits(client.sequence.id, steps) % 200 == 0;
      const bool leaves = hangs_up || std::ssize(client.sequence.tokens) == client.final_length;
      if (leaves) {
        scheduler.remove(client.sequence);
      }
      return leaves;
    });
  }
  RC_ASSERT(scheduler.free_pages() == limits.pages);
  RC_ASSERT(scheduler.schedule().empty());
}

TEST_CASE("the scheduler keeps its limits and finishes everyone and loses no page") {
  CHECK(rc::check(serve_random_clients));
}

TEST_CASE("a long prompt is chunked beside a sequence that decodes") {
  Scheduler scheduler({.max_sequences = 4, .max_step_tokens = 8, .page_tokens = 4, .pages = 20});
  Sequence brief{.id = 1, .tokens = {1}};
  Sequence lengthy{.id = 2, .tokens = std::vector<std::int32_t>(30)};
  scheduler.add(brief);
  scheduler.add(lengthy);
  const auto step = scheduler.schedule();
  REQUIRE(step.size() == 2);
  CHECK(step[0].count == 1);
  CHECK(step[1].count == 7);
  CHECK_FALSE(step[1].reaches_end());
}

}  // namespace
}  // namespace infersweep::testing::engine_scheduler_test
