// What load the server really sees.

#include <barrier>

#include "bench_run.hpp"
#include "json/json_files.hpp"
#include "load/client.hpp"
#include "load/validity.hpp"
#include "platform/machine.hpp"

namespace infersweep::testing::load_pacing_test {
namespace {

TEST_CASE("the server sees exactly the concurrency in the warm-up and after it") {
  raise_open_file_limit();
  const auto [concurrency, threads, through_libcurl] =
      GENERATE(std::tuple(1, 1, false), std::tuple(128, 3, false), std::tuple(128, 1, true),
               std::tuple(1024, 1, false));
  std::barrier everyone_is_here(concurrency);
  const ScriptedServer server([&](const Exchange& exchange) {
    everyone_is_here.arrive_and_wait();
    exchange.stream_completion();
  });
  const Benched run =
      bench(url_of(server, through_libcurl),
            fmt::format("--max-concurrency {} --client-threads {} --num-warmups 1x "
                        "--num-prompts 2x --random-input-len 8 --random-output-len 2",
                        concurrency, threads));
  CHECK(run.code == 0);
  CHECK(run.number("peak_concurrency") == concurrency);
  CHECK(run.number("completed") == 2 * concurrency);
  CHECK(server.connections() == static_cast<std::size_t>(concurrency));
}

TEST_CASE("the warm-up is left out of the result and its errors are told") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    const int turn = number++;
    turn == 0 ? exchange.reply(500, "cold") : exchange.stream_completion(turn < 3 ? 1 : 10);
  });
  const Benched run = bench(server.url(), "--num-warmups 3");
  CHECK(run.code == 0);
  CHECK(run.number("total_output_tokens") == 40);
  check_contains(run.errors, "in the warm-up, 1 of 3 requests failed; the first: HTTP 500: cold");
}

TEST_CASE("arrivals do not wait for replies") {
  std::barrier everyone_is_here(8);
  const ScriptedServer server([&](const Exchange& exchange) {
    everyone_is_here.arrive_and_wait();
    exchange.stream_completion();
  });
  const TempFolder folder;
  const Benched run = bench(server.url(),
                            "--request-rate 50 --burstiness inf --num-prompts 8 "
                            "--max-concurrency 99 --result-filename " +
                                (folder / "r.json").string());
  REQUIRE(run.code == 0);
  const JsonRecords requests(folder / "r.requests.jsonl");
  for (int index = 0; index < 8; ++index) {
    const double scheduled = requests.at(index)["scheduled"].number(0, 1);
    CHECK(scheduled == Approx(0.02 * index));
    CHECK(requests.at(index)["sent"].number(0, 1e3) >= scheduled);
  }
}

TEST_CASE("time in the client's own queue is part of the latency") {
  const ScriptedServer server([](const Exchange& exchange) {
    sleep_seconds(0.1);
    exchange.stream_completion();
  });
  const Benched run = bench(
      server.url(), "--request-rate 50 --burstiness inf --num-prompts 8 --metric-percentiles 100");
  CHECK(run.code == 0);
  CHECK(run.number("p100_e2el_ms") >= 8 * 100 - 7 * 20);
  CHECK(run.number("p100_send_lag_ms") >= 7 * 100 - 7 * 20);
  CHECK(run.number("mean_e2el_from_send_ms") + run.number("mean_send_lag_ms") ==
        Approx(run.number("mean_e2el_ms")));
}

TEST_CASE("a request that waits for a reply goes after it and its think time, and may quote it") {
  const ScriptedServer server([](const Exchange& exchange) {
    sleep_seconds(0.02);
    exchange.stream_completion();
  });
  // Each of three conversations has four turns, and a sub-agent beside its last.
  load::RequestBatch batch{.keep = load::Keep::text};
  for (std::size_t index = 0; index < 15; ++index) {
    load::Request& request = batch.requests.emplace_back(load::Request{1, 2});
    if (index % 5 > 0) {
      request.after = index - (index % 5 == 4 ? 2 : 1);
      request.think_seconds = 0.03;
    }
  }
  batch.body_of = [](std::size_t /*index*/) { return R"({"prompt":"first","max_tokens":2})"; };
  batch.follow_up = [&](std::size_t index, std::span<const load::Record> records) {
    const load::Record& awaited = records[batch.requests[index].after.value()];
    return fmt::format(R"({{"prompt":"after {}","max_tokens":2}})", awaited.answer);
  };

  const int threads = GENERATE(1, 3);
  load::Client client(load::Server::from({.base_url = server.url()}), {}, 6, threads);
  const std::vector<load::Record> records = client.send(batch).records;
  REQUIRE(records.size() == 15);
  for (const load::Record& record : records) {
    CHECK(record.ok());
    if (const auto awaited = record.request.after) {
      CHECK(record.sent >= records[*awaited].ended + 0.03);
    }
  }
  REQUIRE_FALSE(records.front().answer.empty());
  CHECK(std::ranges::count_if(server.requests(), [&](const ReceivedRequest& request) {
          return request.json()["prompt"].string() == "after " + records.front().answer;
        }) == 12);

  batch.requests[0].after = 0;
  check_contains(error_of([&] { client.send(batch); }), "waits for one that is not before it");
}

TEST_CASE("a client that is slowed on purpose is marked as the bottleneck") {
  const ScriptedServer server(answer_well);
  const auto faults_with = [&](double client_seconds, const ScriptedServer& target) {
    const load::RequestBatch batch{.requests = std::vector(4, load::Request{1, 1}),
                                   .body_of = [&](std::size_t index) {
                                     sleep_seconds(index == 0 ? 0 : client_seconds);
                                     return R"({"prompt":[1],"max_tokens":1})";
                                   }};
    load::Client client(load::Server::from({.base_url = target.url()}), {}, 1);
    return load::judge(client.send(batch), {}).reasons();
  };
  check_contains(faults_with(1, server), "client-bound");

  const ScriptedServer slow([](const Exchange& exchange) {
    sleep_seconds(0.3);
    exchange.stream_completion();
  });
  CHECK(faults_with(0, slow).empty());
}

}  // namespace
}  // namespace infersweep::testing::load_pacing_test
