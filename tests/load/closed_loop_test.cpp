#include "load/closed_loop.hpp"

#include <atomic>
#include <barrier>
#include <set>

#include "base/clock.hpp"
#include "load/validity.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing {
namespace {

int max_tokens_of(const Exchange& exchange) {
  return JsonField::parse(exchange.request.body, "the request")["max_tokens"].int32(1, 1000);
}

load::Measurement measure(const ScriptedServer& server, int requests, int concurrency,
                          const load::Deadlines& deadlines = {}) {
  return load::run_closed_loop(
      {server.url() + "/v1/completions", "a \"model\"", 1000},
      load::draw_requests({.input_length = 50, .output_length = 10, .requests = requests}),
      concurrency, deadlines, [](const load::Progress&) { return true; });
}

TEST_CASE("the server sees exactly the concurrency and no prompt twice") {
  const int concurrency = GENERATE(1, 130);
  std::barrier everyone_is_here(concurrency);
  const ScriptedServer server([&](const Exchange& exchange) {
    everyone_is_here.arrive_and_wait();
    exchange.stream_completion(max_tokens_of(exchange));
  });
  const load::Measurement measurement = measure(server, 3 * concurrency, concurrency);
  CHECK(load::describe_failures(measurement).empty());
  CHECK(server.connections() == static_cast<std::size_t>(concurrency));

  std::set<std::vector<int>> openings;
  for (const ReceivedRequest& request : server.requests()) {
    const JsonField body = JsonField::parse(request.body, "the request");
    REQUIRE(body["model"].string() == "a \"model\"");
    REQUIRE(body["ignore_eos"].boolean());
    const std::vector<int> prompt = body["prompt"].integers(0, 999);
    REQUIRE((prompt.size() >= 40 && prompt.size() <= 50));
    openings.emplace(prompt.begin(), prompt.begin() + 4);
  }
  CHECK(std::ssize(openings) == 3 * concurrency);
}

TEST_CASE("the clock starts with the request and stops at the token") {
  std::atomic<double> arrived{0};
  std::atomic<double> answered{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    arrived = monotonic_seconds();
    exchange.start_stream();
    exchange.send_event(R"({"choices":[{"text":""}]})");
    sleep_seconds(0.1);
    answered = monotonic_seconds();
    exchange.send_event(R"({"choices":[{"text":"a","finish_reason":"length"}]})");
    exchange.end_stream();
  });
  const double start = monotonic_seconds();
  const load::Record record = measure(server, 1, 1).records.at(0);
  const double elapsed = monotonic_seconds() - start;
  REQUIRE(record.ok());
  CHECK(*record.first_token - record.sent >= answered - arrived);
  CHECK(*record.first_token - record.sent <= elapsed);
}

TEST_CASE("failed requests are recorded and the rest go on") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    const int turn = number++;
    if (turn == 1) {
      exchange.reply(503, R"({"error":"busy"})");
    } else if (turn == 2) {
      exchange.start_stream();
      exchange.send_event(R"({"choices":[{"text":"a"}]})");
      exchange.socket.shut_down();
    } else {
      exchange.stream_completion(max_tokens_of(exchange));
    }
  });
  const auto records = measure(server, 4, 1).records;
  REQUIRE(records.size() == 4);
  CHECK(records[0].ok());
  CHECK(records[1].error == "HTTP 503: busy");
  CHECK_FALSE(records[2].ok());
  CHECK(records[3].ok());
}

TEST_CASE("one stalled stream times out and keeps the others") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    if (number++ == 0) {
      exchange.start_stream();
      exchange.send_event(R"({"choices":[{"text":"a"}]})");
      exchange.hang();
    } else {
      exchange.stream_completion(max_tokens_of(exchange));
    }
  });
  CHECK(load::describe_failures(measure(server, 3, 3, {.stall = 1})) ==
        "1 of 3 requests failed; the first: no further token came within 1 s");
}

TEST_CASE("a hung server is given up on after one deadline") {
  const ScriptedServer server([](const Exchange& exchange) { exchange.hang(); });
  const load::Measurement measurement = measure(server, 1000, 2, {.first_token = 0.2});
  CHECK(measurement.records.size() == 2);
  CHECK(load::describe_failures(measurement) ==
        "1000 of 1000 requests failed; the first: no first token came within 0.2 s");
}

}  // namespace
}  // namespace infersweep::testing
