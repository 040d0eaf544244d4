// Conditions under which a point would not mean what it says.

#include <atomic>
#include <csignal>
#include <list>
#include <span>

#include "../load/bench_run.hpp"
#include "fit/gguf.hpp"
#include "platform/clock.hpp"
#include "rig.hpp"
#include "runners/devices/core_watch.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::runners_true_numbers_test {
namespace {

const Arguments short_load = {"--num-prompts", "1x", "--num-warmups", "0"};

Entry running_at(const std::string& url, const std::string& more = "") {
  return {.framework = "external",
          .more = fmt::format("url: '{}', {}", url, more),
          .concurrencies = "1"};
}

TEST_CASE("contention costs a job only as far as it wanted the cores") {
  using runners::contention_of;
  CHECK(contention_of({.seconds = 10, .cores = 2, .own = 20, .waited = 5}).loss == 0);
  CHECK(contention_of({.seconds = 10, .cores = 2, .own = 0.2, .others = 19, .waited = 0.1}).loss <
        0.03);

  const Contention crowded =
      contention_of({.seconds = 10, .cores = 2, .own = 15, .others = 5, .waited = 5});
  CHECK(crowded.other_processes == 0.25);
  CHECK(crowded.loss >= 0.5);
  CHECK(contention_of({.seconds = 10, .cores = 2, .own = 16, .stolen = 4}).stolen_time == 0.2);
  CHECK(contention_of({.seconds = 10, .cores = 2, .own = 10, .throttled = 10}).loss >= 0.5);
}

TEST_CASE("a sample stores the contention that it met") {
  const Rig rig;
  std::list<Program> others;
  for (std::size_t count = 0; count < 2 * allowed_cpus().size(); ++count) {
    others.emplace_back(Arguments{"sh", "-c", "while :; do :; done"});
  }
  rig.sweep_to(0, {scripted()}, {"--num-prompts", "200", "--num-warmups", "0"});

  const JsonField row = rig.rows().at(0);
  CHECK(row["contention_other_processes"].number(0, 1) > 0.1);
  CHECK(row["contention_loss"].number(0, 1) > 0.1);
  CHECK(row["contention_stolen_time"].present());
}

TEST_CASE("a point during which the client was stopped is invalid") {
  std::atomic<Program*> client = nullptr;
  std::atomic<int> requests = 0;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    if (++requests == 2) {
      wait_until("the client is known", [&] { return client != nullptr; });
      client.load()->process().signal(SIGSTOP);
      sleep_seconds(0.2);
      client.load()->process().signal(SIGCONT);
    }
    exchange.stream_completion();
  }));
  Program program(bench_command(server.url(), ""), {}, {{"HF_HUB_OFFLINE", "1"}});
  client = &program;

  const Benched result{program.finish()};
  CHECK(result.code == 1);
  CHECK(result.faults() == "paused");
}

TEST_CASE("a point during which the worker was stopped is measured again") {
  const Rig rig;
  std::atomic<int> requests = 0;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    if (++requests == 3) {
      kill(find_helper(rig, "sweep-worker"), SIGSTOP);
      sleep_seconds(0.2);
      kill(find_helper(rig, "sweep-worker"), SIGCONT);
    }
    exchange.stream_completion();
  }));
  check_contains(
      rig.sweep_to(0, {running_at(server.url())}, {"--num-prompts", "4", "--num-warmups", "0"})
          .errors,
      "paused: the load generator was stopped");
  CHECK(rig.column("attempt") == "2");
}

TEST_CASE("a frozen worker or server is diagnosed", "[waits]") {
  const Rig rig;
  const auto sweep =
      rig.start({scripted()}, joined(without_end, {"--stuck-timeout", "5", "--retries", "0"}));
  const Rig::Launch engine = rig.wait_for_launch(1);
  wait_for_load_on(engine.port);

  const bool freezes_worker = GENERATE(true, false);
  kill(freezes_worker ? find_helper(rig, "sweep-worker") : engine.process, SIGSTOP);
  Rig::finish(*sweep, 1);
  check_contains(rig.column("reason"),
                 freezes_worker ? "worker is frozen" : "the server is frozen");
  wait_until("the engine ends", [&] { return !is_running(engine.process); });
}

TEST_CASE("steady-state latencies leave out the first wave") {
  std::atomic<int> requests = 0;
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    sleep_seconds(++requests <= 2 ? 0.3 : 0);
    exchange.stream_completion();
  }));
  const Benched result =
      bench(server.url(),
            "--max-concurrency 2 --num-prompts 12 --save-detailed --metric-percentiles 100");

  std::vector<double> milliseconds;
  for (const JsonField& seconds : result.json()["ttfts"].items()) {
    milliseconds.push_back(1000 * seconds.number(0, 1e3));
  }
  CHECK(result.number("p100_ttft_ms") == std::ranges::max(milliseconds));
  CHECK(result.number("p100_ttft_ms") >= 300);
  CHECK(result.number("steady_state_p100_ttft_ms") ==
        std::ranges::max(std::span(milliseconds).subspan(2)));
  CHECK_FALSE(
      bench(server.url(), "--max-concurrency 4").json()["steady_state_mean_ttft_ms"].present());
}

TEST_CASE(
    "a file that a running server has had is kept out of verdicts, unless it reports its cache") {
  Rig rig;
  const bool reports = GENERATE(false, true);
  const ScriptedServer server(generating([&](const Exchange& exchange) {
    exchange.start_stream();
    for (int token = 0; token < exchange.request.max_tokens(); ++token) {
      exchange.send_text();
    }
    exchange.finish_stream(3, exchange.request.max_tokens(),
                           reports ? R"(,"prompt_tokens_details":{"cached_tokens":0})" : "");
  }));
  rig.folder.write("prompts.jsonl", "{\"prompt\": [5, 6, 7]}\n");
  const Entry entry =
      running_at(server.url(), "load: {dataset-name: custom, dataset-path: prompts.jsonl},");
  rig.sweep_to(0, {entry}, joined(short_load, {"--repeat", "2", "--name", "first"}));
  fs::remove_all(rig.folder / "locks");  // The database remembers too.
  rig.sweep_to(0, {entry}, joined(short_load, {"--name", "second"}));

  CHECK(rig.column("status") == "ok ok ok");
  CHECK(rig.column("may_be_cached") == (reports ? "null null null" : "null true true"));
  const JsonField comparison =
      rig.infersweep({"compare", "first", "second", "--format", "json"}).json().at(0);
  CHECK(comparison["base"]["valid_samples"].int32(0, 2) == (reports ? 2 : 1));
  CHECK((comparison["why"].string() == "its prompts may have been cached") != reports);
}

TEST_CASE("labels that the server contradicts are refused") {
  const Rig rig;
  const EngineServer server(Entry().model);
  Entry right = running_at(server.url(), "load: {served-model-name: m},");
  rig.sweep_to(0, {right}, short_load);

  Entry wrong = right;
  wrong.framework = "vllm";
  wrong.precision = "fp8";
  wrong.runner = "h200";
  wrong.tp = 8;
  wrong.more += "weights: synthetic,";
  const std::string errors = rig.sweep_to(1, {wrong}, short_load).errors;
  for (const char* line :
       {"'framework' is vllm, and the server has builtin",
        "'precision' is fp8, and the server has bf16", "'runner' is h200, and the server has cpu",
        "'tp' is 8, and the server has 1", "'weights' is synthetic, and the server has real"}) {
    check_contains(errors, line);
  }
  check_contains(
      rig.sweep_to(1, {{.more = "overrides: {flags: {--precision: int8}},"}}, short_load).errors,
      "'precision' is bf16, and the server has int8");
  CHECK(rig.column("status") == "ok failed failed");

  // Entries that name one server are each checked, whichever comes first.
  Entry wider = right;
  wider.key = "wider";
  wider.tp = 2;
  rig.sweep_to(1, {right, wider}, short_load);
  rig.sweep_to(1, {wider, right}, short_load);
  CHECK(rig.column("status") == "ok failed failed ok failed failed ok");
}

TEST_CASE("a running SGLang's arguments are set against the labels") {
  // The keys and the types are those of SGLang 0.5.16's replies. The odd models must not hide ours.
  const ScriptedServer server([](const Exchange& exchange) {
    if (exchange.request.path == "/v1/models") {
      exchange.reply(200,
                     R"({"data": [null, {"name": "odd"}, {"id": "m", "owned_by": "sglang"}]})");
    } else if (exchange.request.path == "/server_info") {
      exchange.reply(200, R"({"device": "cpu", "tp_size": 1, "dp_size": 2, "pp_size": 2,
          "ep_size": 1, "enable_dp_attention": false, "load_format": "dummy",
          "quantization": "fp8", "speculative_algorithm": "EAGLE"})");
    } else {
      generating(answer_well)(exchange);
    }
  });
  const Rig rig;
  const Entry entry = running_at(server.url(), "load: {served-model-name: m},");
  check_contains(rig.sweep_to(1, {entry}, short_load).errors,
                 "labels: 'precision' is bf16, and the server has fp8; "
                 "'weights' is real, and the server has synthetic; "
                 "'spec-decoding' is none, and the server has EAGLE; "
                 "'tp' is 1, and the server has 2; 'pp' is 1, and the server has 2 (");
}

TEST_CASE("a variant may change how the engine computes, but not pass off synthetic weights") {
  const Rig rig;
  const Entry entry{.more =
                        "variants: [{name: a, flags: {--precision: int8}}, "
                        "{name: b, flags: {--load-format: dummy}}],"};
  check_contains(rig.sweep_to(1, {entry}, short_load).errors,
                 "'weights' is real, and the server has synthetic");
  CHECK(rig.column("status") == "ok failed");
}

TEST_CASE("a GGUF file tells the width of its weights") {
  const auto bytes_of = [](auto number) {
    return std::string(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto text = [&](const std::string& letters) {
    return bytes_of(std::uint64_t{letters.size()}) + letters;
  };
  const std::string header = "GGUF" + bytes_of(3) + bytes_of(std::uint64_t{0}) +
                             bytes_of(std::uint64_t{2}) + text("tokens") + bytes_of(9) +
                             bytes_of(8) + bytes_of(std::uint64_t{2}) + text("a") + text("bc") +
                             text("general.file_type") + bytes_of(4);
  const TempFolder folder;
  CHECK(fit::weight_bits_of_gguf(folder.write("q4_k_m.gguf", header + bytes_of(15))) == 4);
  CHECK(fit::weight_bits_of_gguf(folder.write("bf16.gguf", header + bytes_of(32))) == 16);
  CHECK_FALSE(fit::weight_bits_of_gguf(folder.write("cut.gguf", header.substr(0, 50))));
}

TEST_CASE("weights that were quantised at load are labelled wherever results show") {
  const Rig rig;
  // A tiny model's short reply can arrive all at once, and then has no interactivity to compare at.
  const Finished sweep =
      rig.sweep_to(0, {{.precision = "int8", .osl = 400}, {.key = "plain", .osl = 400}},
                   joined(short_load, {"--name", "r"}));
  check_contains(sweep.output, "int8 (quantised at load)");
  CHECK(rig.column("quantised_at_load") == "fp16 null");

  for (const Arguments& command : std::vector<Arguments>{{"results"},
                                                         {"compare", "r", "r"},
                                                         {"compare", "--across", "precision"},
                                                         {"report", "-o", "-"},
                                                         {"report", "--format", "markdown"},
                                                         {"recipe"}}) {
    INFO(command.front());
    check_contains(rig.infersweep(command).output, "quantised at load");
  }
  check_contains(rig.infersweep({"report", "--format", "csv"}).output, ",fp16,");
}

}  // namespace
}  // namespace infersweep::testing::runners_true_numbers_test
