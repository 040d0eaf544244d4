// `infersweep bench` as a user runs it, against servers with known habits.

#include <csignal>

#include "bench_run.hpp"
#include "json/json_files.hpp"

namespace infersweep::testing::load_bench_test {
namespace {

TEST_CASE("bench takes the command line of InferenceX's scripts and writes its result") {
  const ScriptedServer server(generating([](const Exchange& exchange) {
    sleep_seconds(0.02);
    exchange.stream_completion();
  }));
  const TempFolder folder;
  const Finished run = run_to_end({"infersweep",
                                   "bench",
                                   "--model",
                                   "a \"model\"",
                                   "--backend",
                                   "vllm",
                                   "--base-url",
                                   server.url() + "/v1/",
                                   "--dataset-name",
                                   "random",
                                   "--random-input-len",
                                   "100",
                                   "--random-output-len",
                                   "10",
                                   "--random-range-ratio",
                                   "0.8",
                                   "--num-prompts",
                                   "6",
                                   "--max-concurrency",
                                   "2",
                                   "--request-rate",
                                   "inf",
                                   "--ignore-eos",
                                   "--save-result",
                                   "--num-warmups",
                                   "2x",
                                   "--percentile-metrics",
                                   "ttft,e2el",
                                   "--metric-percentiles",
                                   "50,97.5",
                                   "--goodput",
                                   "ttft:60000",
                                   "e2el:60000",
                                   "--trust-remote-code",
                                   "--metadata",
                                   "tp=8",
                                   "--result-dir",
                                   folder / "new",
                                   "--result-filename",
                                   "r.json"});
  INFO(run.errors);
  REQUIRE(run.code == 0);
  check_contains(run.output, "6 of 6 requests succeeded");
  check_contains(run.errors, "note: the load generator shares this machine's cores");
  REQUIRE(server.requests().size() == 10);
  CHECK(server.requests()[0].path == "/v1/completions");
  CHECK(server.requests()[0].json()["model"].string() == "a \"model\"");
  CHECK(server.connections() == 2);

  const JsonField raw = JsonField::load(folder / "new/r.json");
  CHECK(raw["valid"].boolean());
  CHECK(raw["tp"].string() == "8");
  CHECK(raw["request_goodput:"].text() == raw["request_throughput"].text());
  CHECK(raw["p50_ttft_ms"].number(20, 1e6) <= raw["p97.5_e2el_ms"].number(20, 1e6));
  CHECK_FALSE(raw["mean_tpot_ms"].present());
  const JsonRecords requests(folder / "new/r.requests.jsonl");
  REQUIRE(requests.size() == 6);
  CHECK(requests.at(5)["input_tokens"].text() == raw["input_lens"].at(5).text());
}

TEST_CASE("the clocks stop at the first token and at the first of the answer") {
  const ScriptedServer server(generating([](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_event(R"({"choices":[{"delta":{"role":"assistant","content":""}}]})");
    sleep_seconds(0.1);
    exchange.send_text("so", "reasoning_content");
    sleep_seconds(0.2);
    exchange.send_text();
    exchange.finish_stream(exchange.request.prompt().size(), 2);
  }));
  const Benched run = bench(server.url(), "--backend openai-chat --random-output-len 2");
  REQUIRE(run.code == 0);
  CHECK(run.number("median_first_byte_ms") < run.number("median_ttft_ms"));
  CHECK(run.number("median_ttft_ms") >= 100);
  CHECK(run.number("median_ttft_ms") < run.number("median_first_answer_ms"));
  CHECK(run.number("median_first_answer_ms") >= 300);
}

TEST_CASE("an error inside a good status fails the request and the command") {
  const ScriptedServer server([](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_text();
    exchange.send_event(R"({"error":{"message":"out of memory"}})");
    exchange.end_stream();
  });
  const Benched run = bench(url_of(server, GENERATE(false, true)));
  CHECK(run.code == 1);
  CHECK(run.faults() == "failures");
  CHECK(run.number("completed") == 0);
  CHECK(run.number("output_throughput") == 0);
  CHECK_FALSE(run.json()["mean_ttft_ms"].present());
  check_contains(run.errors, "out of memory");
}

TEST_CASE("a few failures are shown and more make the point invalid") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    ++number % 20 == 0 ? exchange.reply(503, R"({"error":"busy"})") : exchange.stream_completion();
  });
  const Benched allowed = bench(server.url(), "--num-prompts 20");
  CHECK(allowed.code == 0);
  CHECK(allowed.number("failed") == 1);
  check_contains(allowed.errors, "note: 1 of 20 requests failed; the first: HTTP 503: busy");
  CHECK(bench(server.url(), "--num-prompts 20 --max-failure-rate 0.04").faults() == "failures");
}

TEST_CASE("lengths that the server does not keep to make the point invalid") {
  const ScriptedServer stopping([](const Exchange& exchange) { exchange.stream_completion(3); });
  const Benched cut = bench(stopping.url());
  CHECK(cut.code == 1);
  CHECK(cut.faults() == "short_outputs");
  check_contains(cut.errors, "12 output tokens came where 40 were requested");

  const ScriptedServer inflating([](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_text();
    exchange.finish_stream(103, 10);
  });
  const Benched drifted = bench(inflating.url());
  CHECK(drifted.faults() == "prompt_drift");
  CHECK(drifted.number("total_input_tokens") == 412);
  CHECK(drifted.number("requested_input_tokens") == 400);
}

TEST_CASE("usage outranks the text and without it counts are marked as estimates") {
  std::atomic<bool> reports{true};
  const ScriptedServer server([&](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_text(" the the the the");
    exchange.send_text(" the the the the");
    reports ? exchange.finish_stream(100, 5) : exchange.end_stream();
  });
  const std::string flags = "--tokenizer " + fixture("tiny-qwen3").string();
  const Benched reported = bench(server.url(), flags);
  CHECK(reported.number("total_output_tokens") == 4 * 5);
  CHECK(reported.json()["token_count_source"].string() == "usage");
  reports = false;
  const Benched estimated = bench(server.url(), flags);
  CHECK(estimated.number("total_output_tokens") == 4 * 8);
  CHECK(estimated.json()["token_count_source"].string() == "estimated");

  const ScriptedServer stopping([](const Exchange& exchange) {
    exchange.start_stream();
    exchange.send_event(R"({"choices":[{"text":"~~~~~~~~~~~~~~~~","finish_reason":"stop"}]})");
    exchange.end_stream();
  });
  CHECK(bench(stopping.url(), flags).faults() == "short_outputs");
}

TEST_CASE("an API key reaches the server and nothing else") {
  const std::string key = "sk-0123456789abcdef";
  const ScriptedServer server([](const Exchange& exchange) {
    // At this length the message is cut within the key.
    const std::string header = exchange.request.headers.at("authorization");
    exchange.reply(401, fmt::format(R"({{"error":"{}{}"}})", std::string(380, '.'), header));
  });
  const TempFolder folder;
  const bool by_flag = GENERATE(false, true);
  const Benched run =
      bench(server.url(),
            fmt::format("--save-detailed --result-filename {} {}", (folder / "r.json").string(),
                        by_flag ? "--api-key " + key : ""),
            {{"OPENAI_API_KEY", by_flag ? "other" : key + "\n"}});
  CHECK(server.requests().at(0).headers.at("authorization") == "Bearer " + key);
  check_contains(run.errors, "HTTP 401");
  for (const std::string& text : {run.output, run.errors, read_text(folder / "r.json"),
                                  read_text(folder / "r.requests.jsonl")}) {
    CHECK_FALSE(contains(text, "sk-012"));
  }
}

TEST_CASE("a key is hidden however its punctuation was escaped") {
  CHECK(without_secret(R"(bad abcdef1\/ghijkl2\u003d)", "abcdef1/ghijkl2=") ==
        R"(bad [key]\/[key]\u003d)");
}

TEST_CASE("an interrupted bench keeps what it has measured") {
  std::atomic<int> number{0};
  const ScriptedServer server([&](const Exchange& exchange) {
    ++number <= 2 ? exchange.stream_completion() : exchange.hang();
  });
  const TempFolder folder;
  Program program(bench_command(server.url(), "--result-filename r.json"), folder.path());
  wait_until("the third request", [&] { return number == 3; });
  program.process().signal(SIGINT);
  CHECK(program.finish().code == 130);
  const JsonField raw = JsonField::load(folder / "r.json");
  CHECK(raw["completed"].text() == "2");
  CHECK_FALSE(raw["valid"].boolean());
}

TEST_CASE("wrong flags of bench are refused before anything is sent") {
  const ScriptedServer server(answer_well);
  for (const char* flags :
       {"--num-prompts 0", "--num-prompts 2y", "--request-rate 0", "--request-rate nan",
        "--burstiness -1", "--random-range-ratio 1.5", "--backend tgi", "--goodput ttft",
        "--goodput speed:1", "--metric-percentiles 101", "--percentile-metrics ttf", "--best-of 2",
        "--dataset-name sharegpt", "--extra-body [1]", "--base-url 127.0.0.1", "--base-url http://",
        "--power-sensor nvml", "--max-concurrency 1000 --num-prompts 1000000x"}) {
    INFO(flags);
    CHECK(bench(server.url(), flags).code == 2);
  }
  check_contains(bench(server.url(), "--tokenizer /no/such").errors, "/no/such");
  check_contains(bench(server.url(), "--save-result --result-dir /dev/null/x").errors, "/dev/null");
  CHECK(server.requests().empty());
}

}  // namespace
}  // namespace infersweep::testing::load_bench_test
